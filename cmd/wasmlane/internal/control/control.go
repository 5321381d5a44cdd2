// Package control asks a peer questions, in JSON over active messages. A
// question is answered only after the handlers of all earlier messages on its
// endpoint have run, so an answer can confirm them.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/wasmlane/wasmlane/core"
)

// A Question is a handler id, used in both directions, with the types that it carries.
type Question[Request, Answer any] core.HandlerID

type envelope[Answer any] struct {
	Answer Answer
	Error  string `json:",omitempty"`
}

// Answer makes node answer the question. respond runs as a handler of the asking endpoint.
func (q Question[Request, Answer]) Answer(node *core.Node, respond func(*core.Endpoint, Request) (Answer, error)) {
	node.Handle(core.HandlerID(q), func(m core.Message) {
		var request Request
		var out envelope[Answer]
		err := json.Unmarshal(m.Payload, &request)
		if err == nil {
			out.Answer, err = respond(m.Endpoint, request)
		}
		if err != nil {
			out.Error = err.Error()
		}
		payload, err := json.Marshal(out)
		if err == nil {
			err = m.Reply(core.HandlerID(q), nil, payload)
		}
		if err != nil {
			Hangup(m.Endpoint, err)
		}
	})
}

// Hangup closes, from one of its handlers, an endpoint whose peer would
// otherwise wait for ever for a reply that could not be sent.
func Hangup(ep *core.Endpoint, cause error) {
	if ep.Err() == nil {
		slog.Warn("cannot reply; closing the endpoint", "error", cause)
		go ep.Close()
	}
}

// Ask puts the question to the peer of ep, which belongs to node. A node asks
// one question at a time, and no more once one has gone unanswered.
func (q Question[Request, Answer]) Ask(ctx context.Context, node *core.Node, ep *core.Endpoint, request Request) (Answer, error) {
	var in envelope[Answer]
	answers := make(chan string, 1)
	node.Handle(core.HandlerID(q), func(m core.Message) {
		select {
		case answers <- string(m.Payload):
		default:
		}
	})
	payload, err := json.Marshal(request)
	if err == nil {
		err = ep.Send(ctx, core.HandlerID(q), nil, payload)
	}
	if err == nil {
		err = ep.Flush(ctx) // This is what reports a peer without the handler.
	}
	if err != nil {
		return in.Answer, err
	}
	answer, err := Await(ctx, ep, answers)
	if err != nil {
		return in.Answer, err
	}
	if err := json.Unmarshal([]byte(answer), &in); err != nil {
		return in.Answer, fmt.Errorf("the peer's answer is malformed: %w", err)
	}
	if in.Error != "" {
		return in.Answer, errors.New("the peer refused: " + in.Error)
	}
	return in.Answer, nil
}

// Await receives what one of ep's handlers sends on results, unless ctx or ep ends first.
func Await[T any](ctx context.Context, ep *core.Endpoint, results <-chan T) (result T, err error) {
	select {
	case result = <-results:
	case <-ep.Done():
		err = ep.Err()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return result, err
}
