// Package role runs this same program as a second process, in a named role.
// The parent holds the child's standard input, so the child never outlives it.
package role

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
)

// Variable is the environment variable that names a process's role.
const Variable = "BENCH_ROLE"

// A Role is a main function. It takes the program's arguments.
type Role func(args []string) error

// Play runs this process's role and exits, or returns if it has none.
func Play(roles map[string]Role) {
	name := os.Getenv(Variable)
	if name == "" {
		return
	}
	if roles[name] == nil {
		log.Fatalf("%s: there is no role %q", Variable, name)
	}
	if err := roles[name](os.Args[1:]); err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	os.Exit(0)
}

// Greet lets Start return in the parent, and waits until the parent has gone.
func Greet(greeting string) error {
	fmt.Println(greeting)
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

// A Process is a child that has called Greet.
type Process struct {
	*os.Process
	Greeting string
	cmd      *exec.Cmd
}

// Start starts a child, which is killed when ctx ends.
func Start(ctx context.Context, name string, args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), Variable+"="+name), os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	p := &Process{cmd.Process, strings.TrimSpace(line), cmd}
	if err != nil {
		p.Stop()
		return nil, fmt.Errorf("the %s process did not start: %w", name, err)
	}
	return p, nil
}

// Stop kills the child and waits for it.
func (p *Process) Stop() {
	_ = p.Kill()     // It may have ended.
	_ = p.cmd.Wait() // It was killed.
}
