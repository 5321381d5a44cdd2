package perf

import (
	"bytes"
	"context"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/pattern"
	"github.com/wasmlane/wasmlane/core"
)

// maxLoans is how many an endpoint may hold.
const maxLoans = 1024

// loanBwClient lends one buffer over and over, or under --cold or --verify refills a ring of them.
func loanBwClient(ctx context.Context, t *trial) (runner, error) {
	slots := min(t.layout().slots, maxLoans/t.Senders)
	loans, err := t.newLoans(ctx, t.Senders*slots)
	if err != nil {
		return nil, err
	}
	return t.rate(each(t.Senders, func(i int) sender {
		own, id, size, refills := loans[i*slots:][:slots], t.ID, t.Size, t.rotates()
		var seq uint64
		return t.windowed(refills, slots, func(window *core.Window) sendFunc {
			return func(ctx context.Context, n int) error {
				for range n {
					loan, header := own[0], []byte(nil)
					if refills {
						loan = own[seq%uint64(slots)]
						header = t.refill(loan.Bytes()[:size], i, seq)
						seq++
					}
					if err := window.Lend(ctx, id, header, loan, size); err != nil {
						return err
					}
				}
				return nil
			}
		})
	})), nil
}

// newLoans returns loans that the server has read once, so that its page faults are not measured.
func (t *trial) newLoans(ctx context.Context, n int) (loans []*core.Loan, err error) {
	for range n {
		loan, err := t.ep.NewLoan(t.layout().stride)
		if err != nil {
			return nil, err
		}
		// It fails only after an error that is being reported.
		t.cleanups = append(t.cleanups, func() { _ = loan.Release() })
		touch(loan.Bytes())
		if err := t.ep.Lend(ctx, touchID, nil, loan, t.Size); err != nil {
			return nil, err
		}
		loans = append(loans, loan)
	}
	return loans, nil
}

// refill writes every byte of a payload, and returns its header.
func (s *spec) refill(payload []byte, sender int, seq uint64) (header []byte) {
	if !s.Verify {
		clear(payload)
		return nil
	}
	header = stampOf(payload)
	pattern.Fill(header, payload, sender, seq)
	return header
}

func loanBwServer(s *session) error {
	s.onMessage = func(m core.Message) {
		if m.Endpoint != s.ep {
			return
		}
		if !s.Verify {
			readAll(m.Payload)
		}
		s.sink.take(m.Header, m.Payload)
	}
	return nil
}

// readAll reads every byte with a vector routine, which is assembly and so is never optimised away.
func readAll(payload []byte) int { return bytes.Count(payload, []byte{0}) }
