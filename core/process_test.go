package core

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
)

const roleVariable = "CORE_TEST_ROLE"

// A role is what the test binary does when it is started as a peer process. It
// returns a line for the test, and what answers each line that the test writes.
type role func(n *Node, args []string) (greeting string, answer func(line string) string)

var roles = map[string]role{
	"server": func(n *Node, args []string) (string, func(string) string) {
		l := newLedger(n)
		n.Handle(echoHandler, echo)
		n.Handle(blockHandler, func(Message) { select {} })
		serveOperations(n)
		address, err := n.Listen(cmp.Or(append(args, "")[0], "127.0.0.1:0"))
		if err != nil {
			panic(err)
		}
		return address, func(string) string { return fmt.Sprint(l.received.Load(), " ", l.err()) }
	},
}

func playRole(line string) {
	words := strings.Fields(line)
	n, err := Open(Config{Key: testKey, Name: "peer-process", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		panic(err)
	}
	greeting, answer := roles[words[0]](n, words[1:])
	fmt.Println(greeting)
	// The input ends when the test does, however that happens.
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(answer(lines.Text()))
	}
}

type process struct {
	*exec.Cmd
	t        tb
	in       io.Writer
	out      *bufio.Scanner
	greeting string
}

func startProcess(t tb, role string, wrapper ...string) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	command := append(wrapper, self)
	p := &process{Cmd: exec.Command(command[0], command[1:]...), t: t}
	p.Env, p.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	p.in, err = p.StdinPipe()
	must(t, err)
	out, err := p.StdoutPipe()
	must(t, err)
	p.out = bufio.NewScanner(out)
	must(t, p.Start())
	t.Cleanup(p.kill)
	p.greeting = p.line()
	return p
}

func (p *process) line() string {
	p.t.Helper()
	if !p.out.Scan() {
		p.t.Fatalf("the peer process ended: %v", p.out.Err())
	}
	return p.out.Text()
}

func (p *process) ask(line string) string {
	p.t.Helper()
	fmt.Fprintln(p.in, line)
	return p.line()
}

// settle waits until a server's ledger holds exactly sent good messages.
func (p *process) settle(sent uint64) {
	p.t.Helper()
	eventually(p.t, "every message", func() bool {
		var received uint64
		answer := p.ask("ledger")
		if _, err := fmt.Sscanf(answer, "%d <nil>", &received); err != nil || received > sent {
			p.t.Fatalf("sent %d; the ledger says: %s", sent, answer)
		}
		return received == sent
	})
}

func (p *process) kill() {
	_ = p.Process.Kill() // It may be dead already.
	_ = p.Wait()
}
