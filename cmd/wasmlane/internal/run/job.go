package run

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// linger lets the other ranks say what they saw of a failure, before they are told to end.
const linger = 500 * time.Millisecond

// A Failure is the first rank that failed.
type Failure struct {
	// Status is its exit status, or as in a shell 128 plus the number of the signal that killed it.
	Status int
	text   string
}

func (f *Failure) Error() string { return f.text }

// A job is the running ranks. Only launch's goroutine uses running.
type job struct {
	options
	warden  *warden
	console *console
	running map[int]*rank
	exits   chan *rank
	// graceEnds is set once the ranks have been told to end.
	graceEnds atomic.Pointer[time.Time]
	// cleared is done when nothing is left of any rank, and all of their output is written.
	cleared sync.WaitGroup
}

func launch(o options) error {
	signals := make(chan os.Signal, 8)
	for _, s := range slices.Concat(endingSignals, otherSignals) {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	ignoreTerminalStops()
	port, reservation, err := reservePort()
	if err != nil {
		return err
	}
	defer reservation.Close()
	shared := jobEnvironment(o.ranks, port)
	j := &job{options: o, console: newConsole(o), running: map[int]*rank{}, exits: make(chan *rank, o.ranks)}
	if j.warden, err = startWarden(); err != nil {
		return err
	}
	defer j.warden.dismiss()
	for number := range o.ranks {
		if err := j.start(number, shared); err != nil {
			j.signal(syscall.SIGKILL)
			return fmt.Errorf("start rank %d: %w", number, err)
		}
	}
	err = j.supervise(signals)
	signal.Reset() // Output that nobody reads must not make this process deaf.
	j.cleared.Wait()
	return err
}

// supervise returns when every rank has exited.
func (j *job) supervise(signals <-chan os.Signal) (failure error) {
	var terminate, kill <-chan time.Time
	// Ranks are told only once, because make and timeout deliver one signal twice.
	end := func(s os.Signal) {
		if j.graceEnds.CompareAndSwap(nil, new(time.Now().Add(j.grace))) {
			j.signal(s)
			kill = time.After(j.grace)
		}
	}
	for len(j.running) > 0 {
		select {
		case r := <-j.exits:
			delete(j.running, r.number)
			if failure == nil {
				if failure = r.failure(); failure != nil {
					terminate = time.After(linger)
				}
			}
		case s := <-signals:
			if slices.Contains(endingSignals, s) {
				end(s)
			} else {
				j.signal(s)
			}
		case <-terminate:
			end(syscall.SIGTERM)
		case <-kill:
			j.signal(syscall.SIGKILL)
		}
	}
	return failure
}

func (j *job) signal(s os.Signal) {
	for _, r := range j.running {
		signalGroup(r.cmd.Process.Pid, s)
	}
}
