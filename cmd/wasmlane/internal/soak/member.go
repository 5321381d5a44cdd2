package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/child"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

// A member is a child as the conductor sees it.
type member struct {
	*child.Process
	role role
	// control bypasses the relay.
	control *core.Endpoint
}

func (c *conductor) startMember(r role) (*member, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	description, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	m := &member{role: r}
	if m.Process, err = child.Start(ctx, c.key, "-child", string(description)); err != nil {
		return nil, err
	}
	if m.control, err = c.node.Dial(ctx, m.Address); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

// startClient returns once traffic flows between the new client and the server.
func (c *conductor) startClient(r role) (*member, error) {
	m, err := c.startMember(r)
	if err != nil {
		return nil, err
	}
	if _, err := ask(m, connect, c.relay.Addr().String()); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

// ask outwaits a child's own patience, because the child can say more of what hangs.
func ask[Request, Reply any](m *member, method typed.Method[Request, Reply], request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	reply, err := method.Call(ctx, m.control, request)
	if err != nil {
		return reply, fmt.Errorf("%s did not %s: %w", m.role.Name, method.Name, err)
	}
	return reply, nil
}

func askAll[Reply any](members []*member, method typed.Method[nothing, Reply]) ([]Reply, error) {
	replies := make([]Reply, len(members))
	var group errgroup.Group
	for i, m := range members {
		group.Go(func() (err error) {
			replies[i], err = ask(m, method, nothing{})
			return err
		})
	}
	err := group.Wait()
	return replies, err
}

// kill first makes sure that the child has not failed by itself.
func (m *member) kill() error {
	defer m.Stop()
	_, failure := ask(m, inspect, nothing{})
	process, err := os.FindProcess(m.PID())
	if err != nil {
		return err
	}
	return errors.Join(failure, process.Kill(), process.Release())
}
