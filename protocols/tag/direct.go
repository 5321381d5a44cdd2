package tag

import "github.com/wasmlane/wasmlane/protocols/wire"

// A direct receive waits for a peer's very next message, without being posted.
type direct struct {
	open, caught bool
	tag, mask    uint64
	dst          []byte
}

// Catch is a short cut for a receive from this peer, which returns the message's tag
// and size. It works only if nothing is queued that could come first, and the next
// message matches, fits and arrives within a moment. Otherwise the caller must Post.
func (p *Peer) Catch(tag, mask uint64, dst []byte) (got uint64, size int, ok bool) {
	p.matcher.unexpected.indexes[withPeer].warm(pattern{p, tag, exact})
	p.session.Lock()
	// The peer's messages are queued only under this lock. A receive that is posted from now on is a later one.
	if p.entries.Load() == 0 && p.matcher.anyPeer.Load() == 0 {
		d := &p.direct
		d.open, d.caught, d.tag, d.mask, d.dst = true, false, tag, mask, dst
		p.session.StepLocked()
		got, size, ok = d.tag, len(d.dst), d.caught
		d.open, d.dst = false, nil
	}
	p.session.Unlock()
	return got, size, ok
}

func (p *Peer) catchLocked(kind wire.Kind, tag uint64, body []byte) bool {
	d := &p.direct
	d.open = false
	p.session.PauseLocked()
	if kind != wire.Tag || (tag^d.tag)&d.mask != 0 || len(body) > len(d.dst) {
		return false
	}
	d.caught, d.tag, d.dst = true, tag, d.dst[:copy(d.dst, body)]
	p.session.ReleaseLocked(kind, len(body))
	return true
}
