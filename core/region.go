package core

import "github.com/wasmlane/wasmlane/protocols/rma"

// A Region is memory that peers can reach through its keys, until its Close.
type Region rma.Region

// Register makes data a region. The node serves its peers' accesses by itself,
// at any moment, until the region's Close. Under RDMA it also keeps data pinned
// once a transfer has used it, so register the buffers that you put from or receive into.
func (n *Node) Register(data []byte) *Region { return n.keepPinned(n.regions.Register(data)) }

// Alloc makes a region of size zeroed bytes. A peer on this host whose key can
// read maps it, and then reaches it at the speed of memory. The region's Bytes
// lie outside Go's heap, and must not be used after its Close.
func (n *Node) Alloc(size int) (*Region, error) {
	region, err := n.regions.Alloc(size)
	if err != nil {
		return nil, &Error{Op: "alloc", Err: err}
	}
	return n.keepPinned(region), nil
}

func (n *Node) keepPinned(region *rma.Region) *Region {
	if n.rdma != nil {
		n.regions.LendPins(region)
	}
	return (*Region)(region)
}

// Bytes returns the region's memory, which peers can reach at any moment. If it
// came from Alloc, it must not be used after Close.
func (r *Region) Bytes() []byte { return (*rma.Region)(r).Bytes() }

// Key returns the region's key with the given rights. After Close it returns one that opens nothing.
func (r *Region) Key(rights Rights) Key { return Key((*rma.Region)(r).Key(rights)) }

// Close makes every key fail and ends the transfers under way. When it returns,
// nothing touches the memory for a peer any more.
func (r *Region) Close() error { return (*rma.Region)(r).Close() }

// Rights say what a key allows. They print as words.
type Rights = rma.Rights

// The rights, which combine with |.
const (
	CanRead   Rights = rma.Read
	CanWrite  Rights = rma.Write
	CanAtomic Rights = rma.Atomics
	CanAll    Rights = CanRead | CanWrite | CanAtomic
)

// A Key lets any peer of a node reach one of its regions, with some Rights. It is
// a secret: marshal it, and send it to those peers. The zero Key opens nothing.
type Key rma.Key

func (k *Key) inner() *rma.Key { return (*rma.Key)(k) }

// Size returns the region's length.
func (k Key) Size() int { return k.inner().Size() }

// Rights returns what the key allows.
func (k Key) Rights() Rights { return k.inner().Rights() }

// String leaves out the secret.
func (k Key) String() string { return k.inner().String() }

// AppendBinary appends 32 bytes. It never fails.
func (k Key) AppendBinary(data []byte) ([]byte, error) { return k.inner().AppendBinary(data) }

// MarshalBinary returns 32 bytes. It never fails.
func (k Key) MarshalBinary() ([]byte, error) { return k.inner().MarshalBinary() }

// UnmarshalBinary is the inverse of MarshalBinary. It fails with ErrBadKey, and does not keep data.
func (k *Key) UnmarshalBinary(data []byte) error { return k.inner().UnmarshalBinary(data) }

// MarshalText returns the binary form in URL-safe base64. It never fails.
func (k Key) MarshalText() ([]byte, error) { return k.inner().MarshalText() }

// UnmarshalText is the inverse of MarshalText. It ignores space around the key.
func (k *Key) UnmarshalText(text []byte) error { return k.inner().UnmarshalText(text) }
