// Package child runs this same program as a second process, to be the peer.
//
// The parent holds the other end of the child's standard input. The kernel
// closes it however the parent ends, so the child never outlives it. The two
// share a cluster key made for the run, and the user's key file is not touched.
package child

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// grace is how long either process waits for the other to finish in good order.
const grace = 3 * time.Second

// greeting is the child's one line of output.
type greeting struct {
	Address, Error string
}

// NewKey returns a random cluster key.
func NewKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return key
}

// A Process is a running child.
type Process struct {
	// Address is where it listens.
	Address string
	cmd     *exec.Cmd
	cancel  context.CancelFunc
}

// Start runs this program with args, which must lead it to Serve, and waits
// until it listens. ctx bounds only that wait.
func Start(ctx context.Context, key []byte, args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("start the peer process: %w", err)
	}
	life, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	cmd := exec.CommandContext(life, self, args...)
	cmd.Env = append(os.Environ(), "WASMLANE_KEY="+hex.EncodeToString(key))
	cmd.Stderr = os.Stderr
	lifeline, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		cmd.Cancel, cmd.WaitDelay = lifeline.Close, grace
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("start the peer process: %w", err)
	}
	var hello greeting
	if err = json.NewDecoder(output).Decode(&hello); err == nil && hello.Error != "" {
		err = errors.New(hello.Error)
	}
	p := &Process{Address: hello.Address, cmd: cmd, cancel: cancel}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		p.Stop()
		return nil, fmt.Errorf("the peer process did not get to listen: %w", err)
	}
	return p, nil
}

// PID is the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop tells the child to end, kills it if it is slow to, and waits for it.
func (p *Process) Stop() {
	p.cancel()
	_ = p.cmd.Wait() // A child that failed has already failed the parent's endpoint.
}

// Serve is the child's side. It listens on loopback with the node that open
// returns, until the parent has gone. A failure to start is left to the parent
// to report. The end of signalled leaves the parent time to collect its counts,
// because Ctrl-C reaches both processes.
func Serve(signalled context.Context, open func(context.Context) (*core.Node, error)) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	defer context.AfterFunc(signalled, func() { time.AfterFunc(grace, cancel) })()

	var hello greeting
	node, err := open(ctx)
	if err == nil {
		// The node is never closed: that could only wait for a parent that has gone.
		hello.Address, err = node.Listen("127.0.0.1:0")
	}
	if err != nil {
		hello.Error = err.Error()
	}
	if err := json.NewEncoder(os.Stdout).Encode(hello); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
