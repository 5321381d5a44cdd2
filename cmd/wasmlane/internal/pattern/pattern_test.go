package pattern

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func message(sender int, seq uint64, size int) (header, payload []byte) {
	header, payload = make([]byte, StampSize), make([]byte, size)
	Fill(header, payload, sender, seq)
	return header, payload
}

func TestEveryWrongByteIsAFault(t *testing.T) {
	for _, size := range []int{0, 1, 7, 8, 9, 100} {
		header, payload := message(0, 0, size)
		whole := append(header, payload...)
		faults := func(m []byte) uint64 {
			c := NewChecker(2)
			c.Check(m[:min(len(m), StampSize)], m[min(len(m), StampSize):])
			c.Check(message(1, 0, size))
			c.Check(message(0, 1, size))
			return c.Faults(3)
		}
		if n := faults(whole); n != 0 {
			t.Errorf("size %d: an intact message gave %d faults", size, n)
		}
		for i := range whole {
			if faults(whole[:i]) == 0 {
				t.Errorf("size %d: a cut at byte %d passed", size, i)
			}
			// With no payload, nothing else records the sequence number.
			if size == 0 && i >= 8 {
				continue
			}
			changed := bytes.Clone(whole)
			changed[i] ^= 1
			if faults(changed) == 0 {
				t.Errorf("size %d: a wrong byte %d passed", size, i)
			}
		}
	}
}

func TestCheckerAgreesWithAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		const sent = 20
		checker, seen, highest := NewChecker(1), map[uint64]bool{}, uint64(0)
		var want Tally
		for range random.IntN(40) {
			seq := random.Uint64N(sent)
			checker.Check(message(0, seq, 9))
			want.Received++
			if seen[seq] {
				want.Duplicated++
			} else if seq < highest {
				want.Reordered++
			}
			seen[seq], highest = true, max(highest, seq)
		}
		if lost := uint64(sent - len(seen)); checker.Tally != want || checker.Lost(sent) != lost {
			t.Fatalf("got %+v and %d lost, want %+v and %d", checker.Tally, checker.Lost(sent), want, lost)
		}
	}
}

func FuzzCheck(f *testing.F) {
	header, payload := message(1, 2, 11)
	f.Add(header, payload)
	f.Fuzz(func(t *testing.T, header, payload []byte) {
		c := NewChecker(4)
		if c.Check(header, payload); c.Corrupted > 0 {
			return
		}
		sender, seq, _ := read(header, payload)
		if h, p := message(int(sender), seq, len(payload)); !bytes.Equal(h, header) || !bytes.Equal(p, payload) {
			t.Errorf("accepted %x %x, which Fill does not write", header, payload)
		}
	})
}
