package rma

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// Rights say what a key allows.
type Rights uint8

// The rights, which combine with |.
const (
	Read Rights = 1 << iota
	Write
	Atomics
)

func (r Rights) String() string {
	var names []string
	for i, name := range []string{"read", "write", "atomics"} {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, "|")
}

// A token is the secret part of a key: 128 random bits.
type token [2]uint64

func (t token) append(body []byte) []byte { return wire.AppendWords(body, t[0], t[1]) }

func readToken(fields *wire.Reader) token { return token{fields.Word(), fields.Word()} }

// A Key lets any peer of a node reach one of its regions, with some rights.
// The owner checks every access against its own record, so changing a key gains nothing.
type Key struct {
	token  token
	size   int
	rights Rights
	// mappable says that it is worth asking for the region's memory.
	mappable bool
}

// KeySize is the length of a marshalled key.
const (
	KeySize    = 32
	keyVersion = 1
)

// Size returns the region's length.
func (k Key) Size() int { return k.size }

// Rights returns what the key allows.
func (k Key) Rights() Rights { return k.rights }

// String leaves out the secret.
func (k Key) String() string { return fmt.Sprintf("key(%d bytes, %v)", k.size, k.rights) }

// AppendBinary appends KeySize bytes. It never fails.
func (k Key) AppendBinary(data []byte) ([]byte, error) {
	flags := keyVersion | uint64(k.rights)<<8
	if k.mappable {
		flags |= 1 << 16
	}
	return k.token.append(wire.AppendWords(data, flags, uint64(k.size))), nil
}

// MarshalBinary returns KeySize bytes. It never fails.
func (k Key) MarshalBinary() ([]byte, error) { return k.AppendBinary(nil) }

// UnmarshalBinary is the inverse of MarshalBinary.
func (k *Key) UnmarshalBinary(data []byte) error {
	fields := wire.Reader{Rest: data}
	flags, size, secret := fields.Word(), fields.Word(), readToken(&fields)
	if len(data) != KeySize || uint8(flags) != keyVersion || flags>>17 != 0 || size > maxRegion {
		return fmt.Errorf("%w: these %d bytes are not a marshalled key", fault.ErrBadKey, len(data))
	}
	*k = Key{token: secret, size: int(size), rights: Rights(flags >> 8), mappable: flags&(1<<16) != 0}
	return nil
}

// MarshalText returns the binary form in URL-safe base64. It never fails.
func (k Key) MarshalText() ([]byte, error) {
	data, err := k.MarshalBinary()
	return base64.RawURLEncoding.AppendEncode(nil, data), err
}

// UnmarshalText is the inverse of MarshalText. It ignores space around the key.
func (k *Key) UnmarshalText(text []byte) error {
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%w: %w", fault.ErrBadKey, err)
	}
	return k.UnmarshalBinary(data)
}

// Check says whether the key allows an access.
func (k *Key) Check(need Rights, offset, length int) error {
	if k.rights&need != 0 && offset >= 0 && uint(length) <= uint(k.size) && offset <= k.size-length {
		return nil
	}
	return k.explain(need, offset, length)
}

func (k *Key) explain(need Rights, offset, length int) error {
	switch {
	case k.token == token{}:
		return fault.ErrBadKey
	case k.rights&need == 0:
		return fmt.Errorf("%w: it has %v and needs %v", fault.ErrNoRight, k.rights, need)
	default:
		return fmt.Errorf("%w: %d bytes at offset %d of a region of %d", fault.ErrOutOfBounds, length, offset, k.size)
	}
}
