package core

import (
	"runtime"
	"testing"
)

func TestAViewIsThePeersMemoryAndOutlivesIt(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("shared memory needs Linux")
	}
	p := connect(t, Config{}, Config{})
	region, err := p.server.Alloc(8)
	must(t, err)
	// Dial has only just returned, so Map has to wait for the lane.
	view, err := p.out.Map(soon(t), region.Key(CanRead|CanWrite))
	must(t, err)
	defer view.Close()
	readOnly, err := p.out.Map(soon(t), region.Key(CanRead))
	must(t, err)
	defer readOnly.Close()
	copy(view.Bytes(), "in place")
	if string(region.Bytes()) != "in place" || !view.Writable() || readOnly.Writable() || !(*sharer)(p.in).SharesMemory(soon(t)) {
		t.Fatalf("the region holds %q; the views are writable: %v and %v", region.Bytes(), view.Writable(), readOnly.Writable())
	}

	before := laneOf(p.out, "shm")
	(*sharer)(p.out).CountInPlace(1 << 20)
	if after := laneOf(p.out, "shm"); after.BytesSent+after.BytesReceived-before.BytesSent-before.BytesReceived < 1<<20 {
		t.Errorf("the lane went from %+v to %+v", before, after)
	}
	_, err = p.out.Map(soon(t), region.Key(CanWrite))
	wantError(t, err, "map", ErrNoRight)
	_, err = p.out.Map(soon(t), p.server.Register(make([]byte, 8)).Key(CanAll))
	wantError(t, err, "map", ErrNotMapped)

	must(t, region.Close())
	must(t, p.server.Close())
	must(t, p.client.Close())
	if string(readOnly.Bytes()) != "in place" {
		t.Errorf("the view holds %q", readOnly.Bytes())
	}
}

func TestNothingIsMappedOverTCP(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "tcp")
	region, err := p.server.Alloc(8)
	must(t, err)
	defer region.Close()
	_, err = p.out.Map(soon(t), region.Key(CanAll))
	wantError(t, err, "cannot be mapped", ErrNotMapped, ErrNotSent)
	if (*sharer)(p.out).SharesMemory(soon(t)) || (*sharer)(p.in).SharesMemory(soon(t)) {
		t.Error("an endpoint on TCP claims to share memory")
	}
}
