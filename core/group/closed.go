package group

import (
	"context"
	"strconv"
	"strings"
)

func (j *job) hasClosed(group string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.hasClosedLocked(group)
}

// hasClosedLocked tells a group that is over at this rank from one that is open or yet
// to be made. A name holds its group's descent, so closed groups need no record: the
// nearest ancestor that is open knows whether it has had that child.
func (j *job) hasClosedLocked(group string) bool {
	if j.groups[group] != nil {
		return false
	}
	for {
		slash := strings.LastIndexByte(group, '/')
		if slash < 0 {
			return true
		}
		child, _, _ := strings.Cut(group[slash+1:], ":")
		group = group[:slash]
		if ancestor := j.groups[group]; ancestor != nil {
			if number, err := strconv.ParseInt(child, 10, 64); err == nil {
				return number <= ancestor.children.Load()
			}
			return ancestor.succeeded.Load()
		}
	}
}

// awaitClosing asks a rank of the job, ever more seldom, whether it has closed the group, and reports
// that it has. Without a stream nothing else would tell. Asking also finds out if the rank is lost.
func (g *Group) awaitClosing(ctx context.Context, jobRank int) bool {
	for pause := 2 * firstInquiry; !within(pause, ctx.Done()); pause = min(2*pause, longestInquiryPause) {
		if a, err := g.job.ask(ctx, jobRank, question{Kind: ping, Group: g.name}); err == nil && a.Closed {
			// A stream that it opened before closing may be on its way by another endpoint.
			return !patiently(answerTime, ctx.Done())
		}
	}
	return false
}
