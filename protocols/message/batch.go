package message

import (
	"context"
	"encoding/binary"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/internal/bufpool"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

const (
	entryPrefix = 4
	// Packing costs a copy, which pays only for messages up to maxEntry.
	maxEntry   = 1 << 10
	batchBytes = 16 << 10
)

// Outgoing is one message of a batch.
type Outgoing struct {
	Header, Payload []byte
}

// SendBatch sends messages in order, packing the small ones into shared frames.
// It returns how many were sent; the error is that of the next.
func (p *Protocol) SendBatch(ctx context.Context, id ID, batch []Outgoing) (int, error) {
	buffer := bufpool.Get(batchBytes)
	defer buffer.Free()
	for sent := 0; sent < len(batch); {
		body, n := p.pack(buffer.B, batch[sent:])
		if n > 0 {
			if err := p.session.Send(ctx, wire.MessageBatch, uint64(id), nil, body); err != nil {
				return sent, err
			}
			p.session.CountPayloads(len(body)/n-entryPrefix, n)
			sent += n
			continue
		}
		op, err := p.Send(ctx, id, batch[sent].Header, [][]byte{batch[sent].Payload})
		if err == nil {
			err = op.Finish(ctx)
		}
		if err != nil {
			return sent, err
		}
		sent++
	}
	return len(batch), nil
}

// pack encodes the leading small messages into buffer.
func (p *Protocol) pack(buffer []byte, batch []Outgoing) (body []byte, n int) {
	limit := min(maxEntry, p.session.EagerBelow(sdk.OpMessage)-1)
	at := 0
	for ; n < len(batch); n++ {
		header, payload := batch[n].Header, batch[n].Payload
		size := len(header) + len(payload)
		if size > limit || at+entryPrefix+size > len(buffer) {
			break
		}
		binary.LittleEndian.PutUint32(buffer[at:], uint32(len(payload)<<16|len(header)))
		at += entryPrefix
		if len(header) > 0 {
			at += copy(buffer[at:], header)
		}
		at += copy(buffer[at:], payload)
	}
	return buffer[:at], n
}

// A Batch is eager messages for one handler: frames that each hold one, or are packed.
type Batch struct {
	frames       []hostfabric.Arrival
	packed       bool
	headerLength int
	// rest is what is left of a packed frame.
	rest []byte
}

// Next takes the next message off the batch.
func (b *Batch) Next() (header, payload []byte, ok bool) {
	for len(b.rest) == 0 {
		if len(b.frames) == 0 {
			return nil, nil, false
		}
		body := b.frames[0].Data[wire.HeaderSize:]
		if b.frames = b.frames[1:]; !b.packed {
			return body[:b.headerLength:b.headerLength], body[b.headerLength:], true
		}
		b.rest = body
	}
	if len(b.rest) < entryPrefix {
		return nil, nil, false
	}
	lengths := int(binary.LittleEndian.Uint32(b.rest))
	middle := entryPrefix + lengths&0xffff
	end := middle + lengths>>16
	if end > len(b.rest) {
		return nil, nil, false
	}
	header, payload, b.rest = b.rest[entryPrefix:middle:middle], b.rest[middle:end:end], b.rest[end:]
	return header, payload, true
}
