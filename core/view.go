package core

import (
	"context"
	"errors"
	"sync"

	"github.com/wasmlane/wasmlane/internal/fault"
)

// ErrNotMapped means that a region can be reached only through its owner: it is
// not from Alloc, or the endpoint's traffic does not go by shared memory.
var ErrNotMapped = errors.New("the region cannot be mapped")

// A View is a peer's region in this process's memory. It stays valid until its
// Close, also after the region or the endpoint has ended.
type View struct {
	data     []byte
	writable bool
	release  func()
}

// Map returns a view of a region that the peer has from Alloc, to compute on in
// place. The key must be able to read. Accesses through a view belong to no lane,
// and nothing orders them but the atomics and messages of the two programs.
func (e *Endpoint) Map(ctx context.Context, key Key) (*View, error) {
	(*sharer)(e).SharesMemory(ctx) // for the wait
	memory, data, writable, err := e.memory.Map(ctx, key.inner())
	if err == nil && memory == nil {
		err = fault.NotSent(WithClass(Permanent, ErrNotMapped))
	}
	if err != nil {
		return nil, e.failed("map", err)
	}
	return &View{data: data, writable: writable, release: sync.OnceFunc(memory.Release)}, nil
}

// Bytes returns the region, which lies outside Go's heap. The peer can change it at any moment.
func (v *View) Bytes() []byte { return v.data }

// Writable reports whether the key could write. If not, writing to Bytes crashes the program.
func (v *View) Writable() bool { return v.writable }

// Close gives up the view. Its Bytes must not be used after that.
func (v *View) Close() error {
	v.release()
	return nil
}
