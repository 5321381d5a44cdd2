package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/wasmlane/wasmlane/core"
)

const (
	streamName = "echo"
	copyMethod = "copy"
)

// receive sets the handlers for the other sides' workloads.
func (p *peer) receive() error {
	p.welcome()
	tally.Handle(p.node, func(_ context.Context, call core.Call, w workload) (uint64, error) {
		s, err := p.session(call.Endpoint)
		if err != nil {
			return 0, err
		}
		return s.arrived[w].Load(), nil
	})
	for _, w := range []workload{messages, loans} {
		p.node.Handle(core.HandlerID(w), func(m core.Message) {
			p.within(m.Endpoint, func(s *session) error { return s.accept(w, number(m.Header), m.Payload) })
		})
	}
	p.node.Handle(core.HandlerID(putsAndGets), func(m core.Message) {
		p.within(m.Endpoint, func(s *session) error { return s.acceptPut(number(m.Header)) })
	})
	p.node.HandleCall(copyMethod, func(ctx context.Context, call core.Call) ([]byte, error) {
		p.within(call.Endpoint, func(s *session) error { return s.copyBulk(ctx, call) })
		return call.Request, nil
	})

	listener, err := p.node.ListenStream(streamName)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				p.fail(err)
			}
			go func() {
				defer conn.Close()
				p.within(conn.(core.Stream).Endpoint(), func(s *session) error { return s.echo(conn) })
			}()
		}
	}()
	return nil
}

// within runs a step in an endpoint's session. A dead victim's last traffic may
// find none; if a living peer's did, its tally would fall short.
func (p *peer) within(ep *core.Endpoint, step func(*session) error) {
	if s, err := p.session(ep); err == nil {
		s.judge(step(s))
	}
}

// number reads a header. One of the wrong length gives a number that is never expected.
func number(header []byte) uint64 {
	if len(header) != 8 {
		return ^uint64(0)
	}
	return binary.LittleEndian.Uint64(header)
}

// accept counts an operation if it is the next in order, and intact.
func (s *session) accept(w workload, number uint64, payload []byte) error {
	if want := s.arrived[w].Load(); number != want {
		return fmt.Errorf("%v %d arrived in the place of %d", w, number, want)
	}
	if err := s.check(operation{s.theirs.Source, w, number}, payload); err != nil {
		return err
	}
	s.arrived[w].Add(1)
	return nil
}

func (p *peer) check(o operation, payload []byte) error {
	p.bytes.Add(uint64(len(payload)))
	return o.check(payload)
}

func (s *session) receiveTags() error {
	for buffer := make([]byte, maxSize); ; {
		status, err := s.ep.RecvTag(context.Background(), 0, core.AnyTag, buffer)
		if err == nil {
			err = s.accept(tags, status.Tag, buffer[:status.Size])
		}
		if err != nil {
			return fmt.Errorf("receive tags: %w", err)
		}
	}
}

func (s *session) acceptPut(number uint64) error {
	s.memory.Lock()
	defer s.memory.Unlock()
	if s.closed {
		return nil
	}
	size := operation{s.theirs.Source, putsAndGets, number}.size()
	return s.accept(putsAndGets, number, s.regions[number%regionKinds].Bytes()[payloadOffset:][:size])
}

// echo sends back all but the header as it comes, so that both directions are busy at once.
func (s *session) echo(conn io.ReadWriter) error {
	var header [8]byte
	var payload bytes.Buffer
	_, err := io.ReadFull(conn, header[:])
	if err == nil {
		_, err = io.Copy(conn, io.TeeReader(conn, &payload))
	}
	if err != nil {
		return fmt.Errorf("echo: %w", err)
	}
	return s.accept(streams, number(header[:]), payload.Bytes())
}

func (s *session) copyBulk(ctx context.Context, call core.Call) error {
	payload := make([]byte, call.Bulk[0].Size())
	for _, move := range []func(context.Context, int, []byte) error{call.Bulk[0].Pull, call.Bulk[1].Push} {
		split := rand.IntN(len(payload) + 1)
		for _, piece := range []core.Segment{{Offset: split, Data: payload[split:]}, {Data: payload[:split]}} {
			if err := move(ctx, piece.Offset, piece.Data); err != nil {
				// When the caller dies, ctx ends too, and err may tell only of that.
				return fmt.Errorf("move a call's bulk: %w", errors.Join(err, s.ep.Err()))
			}
		}
	}
	return s.accept(calls, number(call.Request), payload)
}
