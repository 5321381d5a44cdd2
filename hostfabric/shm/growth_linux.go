package shm

import "time"

const (
	// A ring uses only its first smallRing bytes until traffic needs more, so
	// that quiet endpoints cost little memory. The consumer just follows skips.
	smallRing = 32 << 10
	// One step of growth holds any frame beside any hole.
	growthStep = 8
	// Up to usualRing a ring has been paid for. Past it, it grows only for speed: a line that
	// is still in one core's own cache reaches the other at a half to a fifth of the rate.
	usualRing = 1 << 20
	// A ring at its full size is only half filled. More gains little, and each message waits behind it.
	maxBacklog = ringSize / 2
	// Speed matters for records of briskRecord bytes or more, which come at a byte in briskByte or faster.
	briskRecord = 256
	briskByte   = time.Nanosecond
)

// pages back a producer's ring.
type pages interface {
	// grow backs the first size bytes, which are at most usualRing.
	grow(size uint64) error
	// enlarge backs the usualRing bytes that follow the first size, if they can be spared.
	enlarge(size uint64) bool
}

// grow may add to the ring, when a record of need bytes has met its end.
func (p *producer) grow(need uint64, hasHole bool) error {
	ahead := p.tail-p.released > p.active/2
	switch {
	case p.active < usualRing:
		if need > smallRing/4 || hasHole || ahead || p.brisk(need) {
			active := min(growthStep*p.active, usualRing)
			if err := p.pages.grow(active); err != nil {
				return err
			}
			p.active = active
		}
	// A conversation is quickest with one more step, and a stream with all.
	case p.active == usualRing, ahead && p.active < ringSize:
		if p.brisk(need) && p.pages.enlarge(p.active) {
			p.active += usualRing
		}
	}
	return nil
}

func (p *producer) brisk(need uint64) bool {
	return need >= briskRecord && p.now()-p.lapBegan < time.Duration(p.active)*briskByte
}
