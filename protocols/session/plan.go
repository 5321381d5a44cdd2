package session

import (
	"github.com/wasmlane/wasmlane/sdk"
)

// A plan is an sdk.Plan compiled for the datapath. Only whose turn it is changes, under sender.mu.
type plan struct {
	rules []rule
	// sharing is the ordered lane, if the two sides can map memory through it.
	sharing *Lane
	// moves says that a payload may go on a lane with a mover.
	moves bool
	// eagerBelow answers the common question without a search.
	eagerBelow [sdk.OpCall + 1]int
}

type rule struct {
	op     sdk.Op
	upTo   uint64
	eager  bool
	shares []share
	// mover takes the next runLeft bytes of moves.
	mover   *Lane
	runLeft int
}

type share struct {
	lane   *Lane
	weight float64
	// turn is the bytes sent over the weight. The lowest goes next.
	turn float64
}

// SetPlan puts a checked plan in force. Lanes that have failed since it was
// made are passed over; their failure is cause for another plan.
func (s *Session) SetPlan(from sdk.Plan) {
	s.Lock()
	defer s.Unlock()
	compiled := &plan{}
	for _, r := range from.Rules {
		to := rule{op: r.Op, upTo: r.UpTo, eager: r.Protocol == sdk.Eager}
		for _, part := range r.Bulk {
			if lane := s.usableLaneLocked(part.Lane); lane != nil {
				to.shares = append(to.shares, share{lane: lane, weight: float64(part.Weight)})
				compiled.moves = compiled.moves || lane.mover != nil
			}
		}
		compiled.rules = append(compiled.rules, to)
	}
	for op := range compiled.eagerBelow {
		below := &compiled.eagerBelow[op]
		for r := compiled.match(sdk.Op(op), 0); r != nil && r.eager; r = compiled.match(sdk.Op(op), *below) {
			*below = int(r.upTo) + 1
		}
	}
	if lane := s.usableLaneLocked(from.Ordered); lane != nil {
		compiled.moves = compiled.moves || lane.mover != nil
		if lane.sharer != nil {
			compiled.sharing = lane
		}
		s.tx.mu.Lock()
		s.switchLocked(lane)
		s.tx.mu.Unlock()
	}
	s.plan.Store(compiled)
	s.unstickLocked()
}

// Eager reports whether the plan sends a payload of this size eagerly.
func (s *Session) Eager(op sdk.Op, size int) bool {
	p := s.plan.Load()
	return size < p.eagerBelow[op] || p.eager(op, size)
}

// EagerBelow returns a size below which every payload goes eagerly.
func (s *Session) EagerBelow(op sdk.Op) int { return s.plan.Load().eagerBelow[op] }

func (p *plan) eager(op sdk.Op, size int) bool {
	r := p.match(op, size)
	return size <= sdk.MaxEager && (r == nil || r.eager)
}

func (p *plan) match(op sdk.Op, size int) *rule {
	for i := range p.rules {
		if r := &p.rules[i]; (r.op == op || r.op == sdk.OpAny) && uint64(size) <= r.upTo {
			return r
		}
	}
	return nil
}

// liveLanes counts the rule's lanes that have not failed.
func (r *rule) liveLanes() (live int) {
	for _, part := range r.shares {
		if !part.lane.closed {
			live++
		}
	}
	return live
}
