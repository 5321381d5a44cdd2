package core

import (
	"context"
	"fmt"
	"time"

	"github.com/wasmlane/wasmlane/plugins/recording"
)

// minRecording has room for a header with the longest name of a node.
const minRecording = 1 << 10

// RecordPolicy records the policy's questions and answers until ctx ends or the
// recording would pass maxSize bytes, and returns it as a file for `wasmlane plugin
// replay`. It begins with each open endpoint and its plan. maxSize is 1 KiB to 64 MiB.
func (n *Node) RecordPolicy(ctx context.Context, maxSize int) ([]byte, error) {
	file, err := n.recordPolicy(ctx, maxSize)
	return file, policyError("record policy", err)
}

func (n *Node) recordPolicy(ctx context.Context, maxSize int) ([]byte, error) {
	if maxSize < minRecording || maxSize > recording.MaxSize {
		return nil, fmt.Errorf("a recording's size is from 1 KiB to %d MiB, and not %d bytes", recording.MaxSize>>20, maxSize)
	}
	file := recording.NewWriter(n.terms.Name, time.Now(), maxSize)
	if err := n.policy.Record(ctx, file, n.standingDecisions); err != nil {
		return nil, err
	}
	return file.Finish(), nil
}

// standingDecisions yields each endpoint as the select hook would see it now,
// with the plan in force. Without them a steady node would have no select to compare.
func (n *Node) standingDecisions(yield func(*recording.Decision) bool) {
	for _, e := range n.Endpoints() {
		in := e.selectInput()
		e.mu.Lock()
		plan, by := e.plan.asked, e.plan.by
		e.mu.Unlock()
		// One that is between plans is about to be asked anyway.
		if plan.Check(in.Lanes) != nil {
			continue
		}
		if !yield(&recording.Decision{Time: time.Now(), By: by, Question: recording.Question{Select: &in}, Answer: recording.Answer{Plan: plan}}) {
			return
		}
	}
}
