package shm

import "encoding/binary"

// wordsSize is the length of the two words that begin a frame of Put's.
const wordsSize = 16

// Put is kept to the smallest record, which needs no call and so saves no registers.
func (l *lane) Put(first, second uint64, head, body []byte) bool {
	const most = recordAlign - markSize - wordsSize
	p, n := &l.out, len(body)
	if len(head) > 0 || n > most {
		return l.putLonger(first, second, head, body)
	}
	if !p.begin(recordAlign) {
		return false
	}
	frame := (*[wordsSize + most]byte)(p.place(0, wordsSize+most))
	switch place := frame[wordsSize:]; {
	case n == most:
		*(*[most]byte)(place) = [most]byte(body)
	case n >= 4:
		*(*[4]byte)(place), *(*[4]byte)(place[n-4:]) = [4]byte(body), [4]byte(body[n-4:])
	case n > 0:
		place[0], place[n/2], place[n-1] = body[0], body[n/2], body[n-1]
	}
	putWords(frame[:], first, second)
	p.publish(uint64(wordsSize+n), recordAlign)
	if p.tail >= p.prefetched || p.control.consumerAsleep.Load() != 0 {
		l.followUp(uint64(wordsSize + n))
	}
	return true
}

// putLonger writes the mark's cache line last, and all at once. The consumer is polling
// that line, and would take it back while a store to another one waited in between.
func (l *lane) putLonger(first, second uint64, head, body []byte) bool {
	const half, whole = recordAlign - markSize - wordsSize, cacheLine - markSize - wordsSize
	p, length := &l.out, uint64(wordsSize+len(head)+len(body))
	size := recordSize(length)
	if !p.begin(size) {
		return false
	}
	frame := p.place(0, wordsSize+whole)
	switch n := len(body); {
	case len(head) > 0:
		p.fill(wordsSize, head, body)
	case p.tail%cacheLine != 0:
		p.fillBody(wordsSize+half, body[half:])
		*(*[half]byte)(frame[wordsSize:]) = [half]byte(body)
	case n > whole:
		p.fillBody(wordsSize+whole, body[whole:])
		start := [whole]byte(body)
		*(*[whole]byte)(frame[wordsSize:]) = start
	default:
		copy(frame[wordsSize:], body)
	}
	putWords(frame, first, second)
	p.publish(length, size)
	p.clearAhead(size)
	l.followUp(length)
	return true
}

func putWords(frame []byte, first, second uint64) {
	binary.LittleEndian.PutUint64(frame[8:], second)
	binary.LittleEndian.PutUint64(frame, first)
}

func (l *lane) followUp(length uint64) {
	if claim(&l.out.control.consumerAsleep) {
		l.bell.ring()
	}
	if l.out.tail >= l.out.prefetched {
		l.out.prefetch(length)
	}
}
