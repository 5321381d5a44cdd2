// Package handshake is what two nodes say before a connection becomes a lane:
// mutual TLS 1.3, the dialler's Hello and the listener's Welcome. Each message
// is a 32-bit little-endian length and that much JSON, so fields can be added.
package handshake

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/fault"
)

// MaxMessage bounds a Hello or a Welcome.
const MaxMessage = 64 << 10

// Terms are what a node says of itself.
type Terms struct {
	Version     int               `json:"version"`
	Name        string            `json:"name"`
	Incarnation string            `json:"incarnation"`
	Labels      map[string]string `json:"labels,omitempty"`
	// Host identifies the kernel that the node runs under.
	Host string `json:"host"`
	// Lanes lists the kinds that may carry data. Empty means any.
	Lanes      []string      `json:"lanes,omitempty"`
	Encryption string        `json:"encryption"`
	Expiry     time.Duration `json:"expiry"`
}

// A Hello asks for a lane.
type Hello struct {
	Terms
	// Session is the session's name and secret: only its two nodes ever see it.
	Session string `json:"session"`
	// To is the incarnation that holds the session. It is empty until Dial has returned.
	To string `json:"to,omitempty"`
	// Lane numbers the session's connections. Path is the Offer that this one
	// follows, or empty for the dialled address.
	Lane uint64 `json:"lane"`
	Path string `json:"path,omitempty"`
	// Kind and Route are the connection as the dialler sees it, which exposes a relay.
	Kind  string `json:"kind"`
	Route string `json:"route"`
}

// A Welcome answers a Hello.
type Welcome struct {
	Terms
	Refusal Refusal `json:"refusal,omitempty"`
	// Direct says that the connection runs over loopback with nothing in between.
	Direct  bool               `json:"direct"`
	Encrypt bool               `json:"encrypt"`
	Offers  []hostfabric.Offer `json:"offers,omitempty"`
}

// A Refusal is why a Hello was turned down.
type Refusal string

// The refusals.
const (
	WrongVersion Refusal = "version"
	// Stranger means that the listener is not the incarnation asked for.
	Stranger Refusal = "stranger"
	// Forgotten means that the session has ended at the listener.
	Forgotten Refusal = "forgotten"
	// Busy means that the listener takes no more endpoints for now.
	Busy Refusal = "busy"
)

// Write sends one message.
func Write[M Hello | Welcome](w io.Writer, message *M) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...))
	return err
}

// Read receives one message.
func Read[M Hello | Welcome](r io.Reader, message *M) error {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return err
	}
	if length > MaxMessage {
		return fault.Violation(fmt.Sprintf("a handshake message of %d bytes", length))
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return err
	}
	if err := json.Unmarshal(text, message); err != nil {
		return fault.Violation("a malformed handshake message: " + fault.Printable(err.Error()))
	}
	return nil
}
