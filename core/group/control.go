package group

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Ranks talk about collectives by calls, which their nodes answer whatever the callers' goroutines do.

type questionKind string

const (
	ping        questionKind = "ping"
	hearFailure questionKind = "failure"
	whoHoldsUp  questionKind = "trace"
	enlist      questionKind = "enlist"
)

type question struct {
	Kind questionKind
	// From is numbered as in the job.
	From  int
	Group string `json:",omitempty"`

	Failure *failure `json:",omitempty"`
	// Call is the asker's activity.call, unless it waits in Mail. See job.follow for Trail.
	Call  uint64 `json:",omitempty"`
	Mail  mailOp `json:",omitempty"`
	Trail []hop  `json:",omitempty"`
}

type answer struct {
	// Closed says that the rank has closed the group that a ping names.
	Closed    bool       `json:",omitempty"`
	Suspect   *suspect   `json:",omitempty"`
	Survivors *survivors `json:",omitempty"`
	// Failure says why the group that a trace names has ended, which overrules Suspect.
	Failure *failure `json:",omitempty"`
}

func (j *job) ask(ctx context.Context, rank int, q question) (a answer, err error) {
	e, err := j.endpoint(ctx, rank)
	if err != nil {
		return a, err
	}
	q.From = j.self.Rank
	body, _ := json.Marshal(q) // Its types cannot fail.
	if body, err = e.Call(ctx, j.claims[rank].service(), body); err != nil {
		if hasLeft(err) {
			j.lose(j.peer(rank), err)
		}
		return a, err
	}
	return a, json.Unmarshal(body, &a)
}

func (j *job) askWithin(ctx context.Context, patience time.Duration, rank int, q question) (answer, error) {
	ctx, cancel := withPatience(ctx, patience)
	defer cancel()
	return j.ask(ctx, rank, q)
}

// hasLeft reports whether a question failed because no rank is there any more.
func hasLeft(err error) bool {
	return isRefusal(err) || errors.Is(err, core.ErrPeerLost) || errors.Is(err, core.ErrPeerClosed) ||
		errors.Is(err, core.ErrUnknownMethod) || errors.Is(err, fs.ErrNotExist)
}

func (j *job) answer(ctx context.Context, call core.Call) ([]byte, error) {
	var q question
	if err := json.Unmarshal(call.Request, &q); err != nil {
		return nil, err
	}
	// Another rank may have read the end of the log first.
	select {
	case <-j.seated:
	case <-ctx.Done():
	case <-j.ctx.Done():
	}
	if !isClosed(j.seated) {
		return answerAfterEnd(ctx, call)
	}
	if q.From < 0 || q.From >= len(j.claims) {
		return nil, fmt.Errorf("the job has no rank %d", q.From)
	}
	j.adopt(j.peer(q.From), call.Endpoint)
	var a answer
	switch {
	case q.Kind == ping && q.Group != "":
		a.Closed = j.hasClosed(q.Group)
	case q.Kind == hearFailure && q.Failure != nil:
		j.spread(q.Failure)
	case q.Kind == whoHoldsUp:
		// In this order: a rank that a failure has taken out of the collective looks like one that never called it.
		a.Suspect = j.explain(ctx, &q)
		a.Failure = j.failureOf(q.Group)
	case q.Kind == enlist:
		a.Survivors = j.muster(q.Group).enlist(ctx, q.From, j)
	}
	return json.Marshal(a)
}

func answerAfterEnd(context.Context, core.Call) ([]byte, error) {
	return nil, fmt.Errorf("it has left the job: %w", fs.ErrNotExist)
}
