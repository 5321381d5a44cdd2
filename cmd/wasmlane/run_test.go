//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// runScript runs a shell script as each rank.
func runScript(t *testing.T, ranks int, script string, options ...string) *process {
	return start(t, slices.Concat([]string{"run", "-n", strconv.Itoa(ranks)}, options, []string{"--", "sh", "-c", script})...)
}

func sortedLines(output *transcript) []string {
	return slices.Sorted(strings.Lines(output.String()))
}

// withChild makes a rank start a process, and print its own id and that one's.
const withChild = `sleep 600 & echo pid $$; echo pid $!;`

// newGate returns shell commands that wait until open is called.
func newGate(t *testing.T) (wait string, open func()) {
	path := filepath.Join(t.TempDir(), "open")
	return "until [ -e '" + path + "' ]; do sleep 0.05; done;", func() { writeFile(t, path, "") }
}

func (p *process) expectPIDs(count int) (pids []string) {
	for range count {
		pids = append(pids, p.expect(`pid (\d+)\n`))
	}
	return pids
}

func (p *process) wantEnded(pids []string) {
	p.t.Helper()
	limit := time.Now().Add(deadline)
	for _, pid := range pids {
		for {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err != nil || strings.Contains(string(stat), ") Z ") {
				break
			} else if time.Now().After(limit) {
				p.fatal("it left " + string(stat))
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func TestRunLabelsEachRanksOutput(t *testing.T) {
	t.Parallel()
	p := withEnv(t, "RANK=7", "TORCHELASTIC_RUN_ID=outer").start("run", "-n", "2", "--", "sh", "-c",
		`echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR $TORCHELASTIC_RUN_ID; printf $MASTER_PORT >&2`).wait(0)
	if !slices.Equal(sortedLines(&p.stdout), []string{"[0] 0 0 2 127.0.0.1\n", "[1] 1 1 2 127.0.0.1\n"}) {
		p.fatal("wrong variables")
	}
	ports := sortedLines(&p.stderr)
	if len(ports) != 2 || !regexp.MustCompile(`^\[0\] \d+\n$`).MatchString(ports[0]) || ports[0][4:] != ports[1][4:] {
		p.fatal("want one port, on a finished line from each")
	}
}

func TestRunKeepsTextAsText(t *testing.T) {
	t.Parallel()
	p := runScript(t, 1, `printf 'a\tb \033[2J\r[1] c\302\233é\r\n'`, "--no-labels").wait(0)
	if p.stdout.String() != "a\tb \uFFFD[2J [1] c\uFFFDé\n" {
		p.fatal("wrong text")
	}
}

func TestRunLosesAndMixesNothing(t *testing.T) {
	t.Parallel()
	const ranks, lines, long = 3, 5000, 3 << 20
	p := runScript(t, ranks, fmt.Sprintf(`seq %d; head -c %d /dev/zero | tr '\0' x >&2`, lines, long)).wait(0)
	var last [ranks]int
	for line := range strings.Lines(p.stdout.String()) {
		var rank, n int
		if _, err := fmt.Sscanf(line, "[%d] %d\n", &rank, &n); err != nil || n != last[rank]+1 {
			t.Fatalf("got %q after %v", line, last)
		}
		last[rank] = n
	}
	if got := strings.Count(p.stderr.String(), "x"); last != [ranks]int{lines, lines, lines} || got != ranks*long {
		t.Errorf("got %v lines, and %d bytes of the long ones", last, got)
	}
}

func TestRunEndsAllWhenOneFails(t *testing.T) {
	t.Parallel()
	for failure, c := range map[string]struct {
		status int
		says   string
	}{
		"exit 42":       {42, "rank 1 exited with status 42"},
		"kill -KILL $$": {137, "rank 1 was ended by signal 9"},
	} {
		// Rank 2 has to be killed.
		gate, open := newGate(t)
		p := runScript(t, 3, `[ $RANK = 2 ] && trap '' TERM; `+withChild+gate+` [ $RANK = 1 ] && `+failure+`; wait`, "--grace", "100ms")
		pids := p.expectPIDs(6)
		open()
		p.wantEnded(pids)
		if !strings.Contains(p.wait(c.status).stderr.String(), c.says) {
			p.fatal("it does not say " + c.says)
		}
	}
}

func TestRunWaitsForTheLastRankAndLeavesNothing(t *testing.T) {
	t.Parallel()
	p := runScript(t, 2, withChild+` sleep $RANK; echo done $RANK`)
	pids := p.expectPIDs(4)
	p.expectIn(&p.stdout, new(int), "done 1")
	p.wait(0).wantEnded(pids)
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	p := runScript(t, 2, `trap 'echo usr1' USR1; trap 'echo term; exit 3' TERM; echo ready; while :; do sleep 0.05; done`, "--grace", "1m")
	for _, step := range []struct {
		after string
		send  syscall.Signal
	}{{"ready", syscall.SIGUSR1}, {"usr1", syscall.SIGTERM}} {
		p.expect(step.after)
		p.expect(step.after)
		p.signal(p.cmd.Process.Pid, step.send)
	}
	if strings.Count(p.wait(3).stdout.String(), "term") != 2 {
		p.fatal("each rank should get one SIGTERM")
	}
}

func TestRunGivesAWrappedProgramItsGrace(t *testing.T) {
	t.Parallel()
	p := runScript(t, 1, `sh -c 'trap "sleep 1; echo saved; exit" TERM; echo ready; while :; do sleep 0.05; done'; true`, "--grace", "1m")
	p.expect("ready")
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	p.wait(143).expect("saved")
}

func TestRunGivesItsGraceToAProgramThatWritesToAFile(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "saved")
	p := runScript(t, 1, `(trap 'sleep 1; echo saved; exit' TERM; echo ready >&2; while :; do sleep 0.05; done) >'`+saved+`' & wait`, "--grace", "1m")
	p.expectIn(&p.stderr, new(int), "ready")
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	p.wait(143)
	if text, err := os.ReadFile(saved); string(text) != "saved\n" {
		t.Errorf("got %q and %v", text, err)
	}
}

// newTerminal returns both sides of a pseudo-terminal.
func newTerminal(t *testing.T) (screen, terminal *os.File) {
	open := func(name string) *os.File {
		file, err := os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	screen = open("/dev/ptmx")
	control := int(screen.Fd())
	number, err := unix.IoctlGetUint32(control, unix.TIOCGPTN)
	if err = errors.Join(err, unix.IoctlSetPointerInt(control, unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	return screen, open(fmt.Sprint("/dev/pts/", number))
}

func TestRunKeepsRanksInItsSessionAndTheTerminalCannotStopThem(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	// The fields are the process, its group and its session.
	cmd := exec.CommandContext(ctx, binary, "run", "-n", "1", "--no-labels", "--", "sh", "-ec",
		`cut -d' ' -f1,5,6 /proc/$$/stat; [ ! -t 0 ]; stty tostop </dev/tty; echo >/dev/tty; ! head -c1 /dev/tty`)
	_, cmd.Stdin = newTerminal(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	output, err := cmd.CombinedOutput()
	var rank, group, session int
	if _, unread := fmt.Sscan(regexp.MustCompile(`\d+ \d+ \d+`).FindString(string(output)), &rank, &group, &session); err != nil || unread != nil {
		t.Fatalf("%v\n%s", errors.Join(err, unread), output)
	}
	if group != rank || session != cmd.Process.Pid {
		t.Errorf("process %d is in group %d and session %d; the launcher's is %d", rank, group, session, cmd.Process.Pid)
	}
}

func TestRunLeavesNoOrphanWhenKilled(t *testing.T) {
	t.Parallel()
	p := runScript(t, 2, withChild+` wait`)
	pids := p.expectPIDs(4)
	p.signal(-p.cmd.Process.Pid, syscall.SIGKILL)
	p.wait(-1).wantEnded(pids)
}

func TestRunDoesNotWaitForADaemon(t *testing.T) {
	t.Parallel()
	// The rank stays until the daemon has left its group.
	gate, open := newGate(t)
	p := runScript(t, 1, `setsid sh -c 'echo pid $$; exec sleep 600' & `+gate)
	pid, _ := strconv.Atoi(p.expectPIDs(1)[0])
	defer p.signal(pid, syscall.SIGKILL)
	open()
	p.wait(0)
}

func TestRunRefusesBadArguments(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"run true":                   "ranks",
		"run -n 0 true":              "from 1 to 1024",
		"run -n 2":                   "name the command",
		"run -n 2 -- no-such-thing":  "no-such-thing",
		"run -n 2 --grace 3 -- true": "unit",
	} {
		start(t, strings.Fields(args)...).fails(cause)
	}
}
