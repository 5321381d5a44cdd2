package run

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// groupPoll is the time between looks at a process group, whose end nothing announces.
const groupPoll = 20 * time.Millisecond

// A rank is one process of a job, with whatever that starts.
type rank struct {
	number int
	cmd    *exec.Cmd
}

func (j *job) start(number int, shared []string) error {
	stdout, outErr := newRelay()
	stderr, errErr := newRelay()
	if err := errors.Join(outErr, errErr); err != nil {
		return err
	}
	// Whoever has seen a rank's output may count on the warden to know of that rank.
	defer stdout.start(j.console, os.Stdout, number)
	defer stderr.start(j.console, os.Stderr, number)

	cmd := exec.Command(j.command[0], j.command[1:]...)
	cmd.Env = slices.Concat(shared, rankEnvironment(number))
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout.input, stderr.input, ownGroup()
	if err := cmd.Start(); err != nil {
		return err
	}
	r, pid := &rank{number, cmd}, cmd.Process.Pid
	j.running[number] = r
	j.warden.watch(pid)
	j.cleared.Go(func() {
		_ = cmd.Wait() // failure reads the status.
		j.exits <- r
		// If the job is ending, the rank may have been only a shell around a program that is saving its work.
		for end := j.graceEnds.Load(); end != nil && time.Now().Before(*end) && groupLives(pid); {
			time.Sleep(groupPoll)
		}
		// A filter that the rank writes through, such as tee, gets a moment to finish.
		select {
		case <-stdout.done:
		case <-time.After(linger):
		}
		signalGroup(pid, syscall.SIGKILL)
		j.warden.forget(pid)
		stdout.finish()
		stderr.finish()
	})
	return nil
}

// failure is nil if the rank exited with status 0.
func (r *rank) failure() error {
	state := r.cmd.ProcessState
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		s := status.Signal()
		return &Failure{128 + int(s), fmt.Sprintf("rank %d was ended by signal %d (%v)", r.number, int(s), s)}
	}
	if state.Success() {
		return nil
	}
	return &Failure{state.ExitCode(), fmt.Sprintf("rank %d exited with status %d", r.number, state.ExitCode())}
}
