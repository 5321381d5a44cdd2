package message

import (
	"context"
	"errors"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/rendezvous"
	"github.com/wasmlane/wasmlane/protocols/session"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

var errHandlerReturned = errors.New("the payload was received before, or its handler has returned")

// An Incoming is a large payload that is still with its sender, and goes where its handler says.
type Incoming struct {
	Size    int
	session *session.Session
	offer   *offer // nil once closed
	asked   bool
	op      session.Op
}

// Receive pulls the payload into dst. It works once, while the handler runs; a
// buffer that is too small does not count.
func (in *Incoming) Receive(ctx context.Context, dst rendezvous.Buffers) error {
	in.session.Lock()
	err := in.startLocked(dst)
	in.session.Unlock()
	if err != nil {
		return err
	}
	return in.op.Resolve(ctx)
}

func (in *Incoming) startLocked(dst rendezvous.Buffers) error {
	switch {
	case in.offer == nil || in.asked:
		return errHandlerReturned
	case in.offer.ended:
		return in.offer.err
	case in.Size > dst.Len():
		return fault.ShortBuffer(in.Size, dst.Len())
	}
	in.asked = true
	in.op.Begin(in.session, (*incomingOwner)(in), "a large message's payload")
	in.offer.sink.PullLocked(dst)
	return nil
}

// closeLocked declines what has not come yet.
func (in *Incoming) closeLocked(cause error) {
	if o := in.offer; o != nil && !o.ended {
		o.sink.DeclineLocked(wire.Declined)
		o.TransferredLocked(cause)
	}
	in.offer = nil
}

type incomingOwner Incoming

func (owner *incomingOwner) Cancel(cause error) {
	owner.session.Lock()
	defer owner.session.Unlock()
	(*Incoming)(owner).closeLocked(cause)
}

func (*incomingOwner) Recycle() {}
