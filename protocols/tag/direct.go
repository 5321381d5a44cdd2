package tag

import "github.com/wasmlane/wasmlane/protocols/wire"

// Catch is a short cut for a receive from this peer, which returns the message's tag
// and size. It works only if nothing is queued that could come first, and the next
// message matches, fits and arrives within a moment. Otherwise the caller must Post.
func (p *Peer) Catch(tag, mask uint64, dst []byte) (got uint64, size int, ok bool) {
	// The peer's messages are queued only under the session's lock, so the second look
	// holds. A receive that is posted from then on is a later one.
	if !p.nothingQueued() {
		p.matcher.unexpected.indexes[withPeer].warm(pattern{p, tag, exact})
		return 0, 0, false
	}
	p.session.Lock()
	if p.nothingQueued() {
		var body []byte
		got, body, ok = p.session.PeekLocked(wire.Tag)
		if ok = ok && (got^tag)&mask == 0 && len(body) <= len(dst); ok {
			size = copy(dst, body)
			ok = p.session.TakeLocked(wire.Tag, size)
		}
	}
	p.session.Unlock()
	return got, size, ok
}

func (p *Peer) nothingQueued() bool { return p.entries.Load() == 0 && p.matcher.anyPeer.Load() == 0 }
