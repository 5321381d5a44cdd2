package core

import (
	"bytes"
	"slices"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/protocols/wire"
)

// A script is a run of steps. One that sends a frame is these bytes:
//
//	kind, flags, arg, count, that many words, length, that much text, padding
//
// arg, each word and padding are one byte, which stands for itself or for one of victim.words.
// A first byte from firstEvent up is an event at the victim instead.
const (
	flagOtherLane = 1 << iota
	// flagHold keeps the frame back, so that it arrives in one batch with the next.
	flagHold
	// flagEarly and flagLate move the frame's position by one.
	flagEarly
	flagLate
	// flagCut ends the frame inside its header, and flagSplit makes its body arrive apart.
	flagCut
	flagSplit
	// flagCard sends it on the lane with a card, where a Stripe is a PinnedChunk.
	flagCard

	firstEvent = 240
)

const (
	wordToken = 200 + iota // and the next
	_
	wordReadOnlyToken // and the next
	_
	wordLarge
	wordEager
	wordHuge
	wordAtomicAdd
	// wordLiteral is followed by the word itself.
	wordLiteral = 255

	hostileLarge = 70_000
)

func scriptFrame(kind wire.Kind, flags, arg byte, words []byte, text string, padding byte) []byte {
	return slices.Concat([]byte{byte(kind), flags, arg, byte(len(words))}, words, []byte{byte(len(text))}, []byte(text), []byte{padding})
}

// soundScripts has, for each kind, what a correct peer could say to the operations of startOperations.
func soundScripts() (scripts [wire.Kinds][]byte) {
	frame := func(kind wire.Kind, arg byte, words ...byte) []byte { return scriptFrame(kind, 0, arg, words, "", 0) }
	padded := func(kind wire.Kind, arg, padding byte, words ...byte) []byte {
		return scriptFrame(kind, 0, arg, words, "", padding)
	}
	chunk, accepted := padded(wire.Chunk, 9, wordLarge, 0), byte(wire.Accepted)
	open := scriptFrame(wire.StreamOpen, 0, 1, nil, "echo", 0)
	for kind, steps := range map[wire.Kind][][]byte{
		wire.Ping:    {frame(wire.Ping, 1)},
		wire.Pong:    {frame(wire.Pong, 1)},
		wire.Status:  {frame(wire.Status, 0, 0, wordHuge, wordHuge, wordHuge, wordHuge, wordHuge)},
		wire.Goodbye: {frame(wire.Goodbye, 0)},
		wire.Chunk:   {frame(wire.MessageOffer, byte(echoHandler), 9, wordLarge), scriptFrame(wire.Chunk, flagSplit, 9, []byte{0}, "", wordLarge)},
		wire.Stripe: {frame(wire.TagOffer, 1, 9, 100), padded(wire.Stripe, 9, 50, 50), scriptFrame(wire.Stripe, flagOtherLane, 9, []byte{0}, "", 50),
			frame(wire.MessageOffer, byte(echoHandler), 8, wordLarge), scriptFrame(wire.Stripe, flagCard, 8, []byte{0, 100, 0, 1}, "", 0)},
		wire.StripesLanded:   {frame(wire.Pull, 1, 0, wordLarge), frame(wire.StripesLanded, 1)},
		wire.LaneDown:        {frame(wire.TagOffer, 1, 9, 100), frame(wire.LaneDown, 2)},
		wire.Flush:           {frame(wire.Flush, 1)},
		wire.Flushed:         {frame(wire.Flushed, 1)},
		wire.Pull:            {frame(wire.Pull, 2, 10, 100)},
		wire.Done:            {frame(wire.Done, 1, accepted), frame(wire.Done, 3, byte(wire.Declined))},
		wire.Abort:           {frame(wire.TagOffer, 7, 9, 100), frame(wire.Abort, 9)},
		wire.Message:         {scriptFrame(wire.Message, flagHold, byte(echoHandler), nil, "one", 0), padded(wire.Message, byte(echoHandler), 8), frame(wire.Message, byte(blockHandler))},
		wire.MessageBatch:    {scriptFrame(wire.MessageBatch, 0, byte(echoHandler), nil, "\x01\x00\x02\x00hpp\x00\x00\x00\x00", 0)},
		wire.MessageOffer:    {frame(wire.MessageOffer, byte(placedHandler), 9, wordLarge), chunk},
		wire.MessageRejected: {frame(wire.MessageRejected, 1)},
		wire.MessageLoan:     {frame(wire.MessageLoan, byte(echoHandler), 9, wordLarge, 1, wordLarge), chunk},
		wire.LoanReturned:    {frame(wire.Done, 2, byte(wire.InPlace)), frame(wire.LoanReturned, 2)},
		wire.LoanRetired:     {frame(wire.LoanRetired, 1)},
		wire.Tag:             {padded(wire.Tag, 1, 8), padded(wire.Tag, 2, 100), padded(wire.Tag, 7, 100)},
		wire.TagOffer:        {frame(wire.TagOffer, 1, 9, wordLarge), chunk},
		wire.Put:             {padded(wire.Put, 1, 8, wordToken, wordToken+1, 16), padded(wire.Put, 2, 8, wordReadOnlyToken, wordReadOnlyToken+1, 0)},
		wire.PutOffer:        {frame(wire.PutOffer, 0, 9, wordLarge, wordToken, wordToken+1, 0), chunk},
		wire.Get:             {frame(wire.Get, 1, wordToken, wordToken+1, 0, 100)},
		wire.GetLarge:        {frame(wire.GetLarge, 1, wordToken, wordToken+1, 0, wordLarge), frame(wire.Pull, 6, 0, wordLarge)},
		wire.Atomic:          {frame(wire.Atomic, 1, wordToken, wordToken+1, 8, wordAtomicAdd, 1, 0)},
		wire.MapRegion:       {frame(wire.MapRegion, 1, wordToken, wordToken+1)},
		wire.Expose:          {frame(wire.Expose, 1, wordToken, wordToken+1, 3)},
		wire.Result:          {frame(wire.Result, 3, accepted, 5, 0, 0), frame(wire.Result, 1, byte(wire.BadKey), 0, 0, 0)},
		wire.GetData:         {padded(wire.GetData, 1, 8)},
		wire.GetOffer:        {frame(wire.GetOffer, 2, 9, wordLarge), chunk},
		wire.StreamOpen:      {open},
		wire.StreamOpened:    {frame(wire.StreamOpened, 2, accepted)},
		wire.StreamData:      {open, padded(wire.StreamData, 1, wordEager)},
		wire.StreamCredit:    {frame(wire.StreamOpened, 2, accepted), frame(wire.StreamCredit, 2, wordHuge)},
		wire.StreamEnd:       {open, frame(wire.StreamEnd, 1)},
		wire.StreamClose:     {open, frame(wire.StreamClose, 1)},
		wire.Call:            {scriptFrame(wire.Call, 0, 1, []byte{0, 4}, "echo", 8)},
		wire.CallOffer:       {scriptFrame(wire.CallOffer, 0, 1, []byte{9, wordLarge, 0, 4}, "echo", 0), chunk},
		wire.CallCancel:      {scriptFrame(wire.Call, 0, 1, []byte{0, 4}, "wait", 0), frame(wire.CallCancel, 1)},
		wire.Reply:           {padded(wire.Reply, 1, 8)},
		wire.ReplyOffer:      {frame(wire.ReplyOffer, 1, 9, wordLarge), chunk},
		wire.ReplyError:      {scriptFrame(wire.ReplyError, 0, 1, []byte{1, byte(wire.NotExist)}, "no", 0)},
	} {
		scripts[kind] = slices.Concat(steps...)
	}
	return scripts
}

func (v *victim) play(script []byte) {
	in := bytes.NewBuffer(script)
	next := func() byte { b, _ := in.ReadByte(); return b }
	word := func() uint64 {
		switch b := next(); {
		case b < wordToken:
			return uint64(b)
		case b == wordLiteral:
			return (&wire.Reader{Rest: in.Next(8)}).Word()
		default:
			return v.words[int(b-wordToken)%len(v.words)]
		}
	}
	var position uint64
	for steps := 0; in.Len() > 0 && steps < 200; steps++ {
		first := next()
		if first >= firstEvent {
			v.happen(first - firstEvent)
			continue
		}
		flags := next()
		h := wire.Header{Kind: wire.Kind(first) % (wire.Kinds + 1), Arg: word()}
		var body []byte
		for range next() % 8 {
			body = wire.AppendWords(body, word())
		}
		body = append(body, in.Next(int(next()))...)
		body = append(body, payload(0, int(min(word(), hostfabric.MaxFrame)))...)
		switch {
		case h.Kind == wire.Chunk || h.Kind == wire.Stripe:
			fields := wire.Reader{Rest: body}
			h.Position, body = fields.Word(), fields.Rest
		case h.Kind < wire.FirstSequenced:
			h.Position = v.peer.sequenced()
		default:
			h.Position = position
			if flags&flagLate == 0 {
				position++
			}
		}
		if flags&flagLate != 0 {
			h.Position = max(h.Position, 1) - 1
		} else if flags&flagEarly != 0 {
			h.Position++
		}
		lane := int(flags & flagOtherLane)
		if flags&flagCard != 0 {
			if lane = 2; h.Kind == wire.Stripe {
				h.Kind = wire.PinnedChunk
			}
		}
		if flags&flagCut != 0 {
			v.peer.lanes[lane].push(hostfabric.Arrival{Data: []byte{first}}, nil)
		} else {
			v.peer.send(lane, h, body, flags&flagSplit != 0)
		}
		if flags&flagHold == 0 {
			v.peer.deliver()
		}
	}
	v.peer.deliver()
}

func (v *victim) happen(event byte) {
	switch e := v.peer.endpoint; event % 8 {
	case 0:
		time.Sleep(time.Second)
	case 1:
		v.cancel()
	case 2:
		if v.restarts++; v.restarts < 3 {
			v.startOperations()
		}
	case 3:
		v.region.Close()
	case 4:
		v.releaseHandlers()
	case 5:
		cut(e)
	case 6:
		v.peer.lanes[0].toggleRoom()
	default:
		e.StartRecvTag(0, AnyTag, make([]byte, 100))
	}
	synctest.Wait()
}
