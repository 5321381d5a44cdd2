package core

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/sdk"
)

// A simActor is one goroutine's part in a simulation.
type simActor struct {
	*simulation
	*simSide
	random *rand.Rand
}

func (s *simulation) newActor(side *simSide) *simActor {
	return &simActor{s, side, rand.New(rand.NewPCG(s.seed, s.random.Uint64()))}
}

func (a *simActor) moment() time.Duration {
	return time.Duration(a.random.Int64N(1 << a.random.IntN(23)))
}

// try runs one operation, perhaps after a fault and perhaps in haste, and judges its error.
func (a *simActor) try(operation func(ctx context.Context) error, excuses ...error) error {
	if a.countdown.Add(-1) == 0 {
		a.endSuddenly()
	}
	if a.random.IntN(a.faultEvery) == 0 {
		a.disturb()
	}
	ctx, cancel, hasty := a.context()
	defer cancel()
	err := operation(ctx)
	if hasty {
		excuses = append(excuses, context.Canceled, context.DeadlineExceeded)
	}
	a.judge(err, excuses...)
	_, remote := errors.AsType[*RemoteError](err)
	switch {
	case err == nil || remote || errors.Is(err, ErrRefused):
	case errors.Is(err, ErrNotSent):
		a.seen.notSent.Add(1)
	case errors.Is(err, ErrOutcomeUnknown):
		a.seen.unknown.Add(1)
	default:
		a.t.Errorf("an error has no outcome: %v", err)
	}
	if !hasty && ctx.Err() != nil {
		a.t.Errorf("an operation did not end by itself: %v", err)
	}
	return err
}

func (a *simActor) context() (ctx context.Context, cancel func(), hasty bool) {
	limit := patience
	if hasty = a.random.IntN(a.hasteEvery) == 0; hasty {
		limit = a.moment()
	}
	if hasty && a.random.IntN(2) == 0 {
		// Without a deadline, only a frame can tell the peer.
		ctx, cancel = context.WithCancel(context.Background())
		time.AfterFunc(limit, cancel)
	} else {
		ctx, cancel = context.WithTimeout(context.Background(), limit)
	}
	return ctx, cancel, hasty
}

// judge allows an error only for a reason: a fault that the session can outlive is none.
func (s *simulation) judge(err error, excuses ...error) {
	if err != nil && !s.ending.Load() && !slices.ContainsFunc(excuses, func(excuse error) bool { return errors.Is(err, excuse) }) {
		s.t.Errorf("an operation failed on a live endpoint: %v; its calls wait for %v and the peer's for %v",
			err, s.sides[0].endpoint.session.Waiting(), s.sides[1].endpoint.session.Waiting())
	}
}

func (a *simActor) disturb() {
	a.checkBudgets(a.simSide)
	var wires []*memory.Wire
	if a.network != nil {
		wires = a.network.Wires()
	}
	fault := a.random.IntN(12)
	switch {
	case fault == 0:
		cut(a.endpoint)
	case fault < 6 || len(wires) == 0:
		steer(a.endpoint, a.plan)
	case fault == 6:
		oneOf(a.random, wires...).Cut()
	case fault == 7:
		oneOf(a.random, wires...).Silence()
	case fault < 10:
		oneOf(a.random, wires...).CutAfter(memory.Direction(a.random.IntN(2)), a.random.IntN(1<<a.random.IntN(19)))
	default:
		oneOf(a.random, wires...).Delay(a.moment())
	}
}

func (a *simActor) plan(lanes []sdk.Lane) sdk.Plan {
	plan := sdk.Plan{Ordered: oneOf(a.random, lanes...).Name}
	if upTo := oneOf[uint64](a.random, 0, 1, 100, 9000, sdk.MaxEager, sdk.MaxEager); upTo > 0 {
		plan.Rules = []sdk.Rule{{Op: oneOf(a.random, sdk.OpAny, sdk.OpAny, sdk.OpMessage, sdk.OpTag), UpTo: upTo, Protocol: sdk.Eager}}
	}
	bulk := sdk.Rule{UpTo: sdk.AnySize, Protocol: sdk.Rendezvous}
	for _, lane := range lanes {
		if weight := oneOf[uint32](a.random, 0, 1, 1, 7); weight > 0 {
			bulk.Bulk = append(bulk.Bulk, sdk.Share{Lane: lane.Name, Weight: weight})
		}
	}
	plan.Rules = append(plan.Rules, bulk)
	if err := plan.Check(lanes); err != nil {
		a.t.Errorf("the simulation made a bad plan: %v", err)
	}
	return plan
}

// endSuddenly closes an endpoint or a node under traffic, or parts the two for good.
func (a *simActor) endSuddenly() {
	after, how := a.moment(), a.random.IntN(3)
	a.ending.Store(true)
	a.actors.Go(func() {
		time.Sleep(after)
		switch {
		case how == 0 && a.network != nil:
			a.severed.Store(true)
			for _, w := range a.network.Wires() {
				w.Silence()
			}
		case how == 1:
			a.closeSide(a.simSide, a.node.Close)
		default:
			a.closeSide(a.simSide, a.endpoint.Close)
		}
	})
}
