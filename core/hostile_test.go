package core

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
	"github.com/wasmlane/wasmlane/protocols/wire"
	"github.com/wasmlane/wasmlane/sdk"
)

// FuzzFrames plays a peer that has the key and sends whatever it likes.
func FuzzFrames(f *testing.F) {
	var all []byte
	for _, script := range soundScripts() {
		f.Add(script)
		all = append(all, script...)
	}
	f.Add(all)
	f.Fuzz(func(t *testing.T, script []byte) {
		withVictim(t, func(v *victim) { v.play(script) })
	})
}

// The fuzzer's seeds must get past the decoders, or it would test only those.
func TestSoundFramesOfEveryKindAreAccepted(t *testing.T) {
	t.Parallel()
	scripts := soundScripts()
	for kind := wire.Ping; kind < wire.Kinds; kind++ {
		if scripts[kind] == nil {
			t.Fatalf("kind %d has no script", kind)
		}
		withVictim(t, func(v *victim) {
			v.play(scripts[kind])
			if err := v.peer.endpoint.Err(); (err != nil) != (kind == wire.Goodbye) {
				t.Errorf("after kind %d the endpoint's error is %v", kind, err)
			}
		})
	}
}

func TestUnsoundFramesEndTheirEndpoint(t *testing.T) {
	t.Parallel()
	for text, script := range map[string][]byte{
		"came before frame":           scriptFrame(wire.Message, flagEarly, 1, nil, "", 0),
		"shorter than its header":     scriptFrame(wire.Message, flagCut, 1, nil, "", 0),
		"a frame of kind":             scriptFrame(wire.Kinds, 0, 1, nil, "", 0),
		"were never sent":             scriptFrame(wire.Status, flagEarly, 0, nil, "", 0),
		"more than its credit":        bytes.Repeat(scriptFrame(wire.Message, 0, byte(blockHandler), nil, "", wordEager), 5),
		"a pinned chunk is malformed": scriptFrame(wire.Stripe, flagCard, 1, []byte{0, wordHuge, 0, 1}, "", 0),
		"a pull of":                   scriptFrame(wire.Pull, 0, 1, []byte{1, wordHuge}, "", 0),
		"does not fit its request":    scriptFrame(wire.GetData, 0, 1, nil, "", 9),
	} {
		withVictim(t, func(v *victim) {
			v.play(script)
			wantError(t, v.peer.endpoint.Err(), text, ErrProtocol)
		})
	}
}

// Some frames take no credit and still get an answer, which is kept until it is acknowledged.
func TestPeerThatNeverAcknowledgesCannotGrowTheReplayStore(t *testing.T) {
	t.Parallel()
	const most = 64 * minReplay
	for name, flood := range map[string]struct {
		kind  wire.Kind
		body  []byte
		round int
	}{
		"offers that nobody asked for": {wire.ReplyOffer, wire.AppendWords(nil, 9, 100), 20_000},
		"messages with large replies":  {wire.Message, nil, 100},
	} {
		withVictim(t, func(v *victim) {
			p := v.peer
			v.node.Handle(99, func(m Message) { _ = m.Reply(echoHandler, nil, payload(0, sdk.MaxEager)) })
			v.play(soundScripts()[wire.Status])
			for position, before := uint64(0), -1; p.endpoint.Err() == nil; {
				kept := p.endpoint.session.Stats().Replay
				if kept > most {
					t.Errorf("%s: %d bytes are kept for replay", name, kept)
				}
				if kept > most || kept == before {
					return
				}
				for range flood.round {
					p.send(0, wire.Header{Kind: flood.kind, Position: position, Arg: 99}, flood.body, false)
					position++
				}
				p.deliver()
				before = kept
			}
			wantError(t, p.endpoint.Err(), "acknowledge")
		})
	}
}

const placedHandler = blockHandler + 1

// A victim is a node with a hostile peer and a well-behaved bystander.
type victim struct {
	t               *testing.T
	node            *Node
	peer, bystander *puppet
	region          *Region
	words           []uint64

	ctx      context.Context
	cancel   func()
	unblock  chan struct{}
	pending  sync.WaitGroup
	restarts int
}

func withVictim(t *testing.T, attack func(*victim)) {
	synctest.Test(t, func(t *testing.T) {
		limits := Limits{MaxMessage: 256 << 10, Replay: minReplay, Replies: 256 << 10, Streams: 8}
		n := openNode(t, Config{network: &memory.Network{}, Spinners: -1, Limits: limits})
		v := &victim{t: t, node: n, region: n.Register(make([]byte, 2*hostileLarge)), unblock: make(chan struct{})}
		readOnly := n.Register(make([]byte, hostileLarge))
		for _, key := range []Key{v.region.Key(CanAll), readOnly.Key(CanRead)} {
			data, _ := key.MarshalBinary()
			v.words = append(v.words, binary.LittleEndian.Uint64(data[16:]), binary.LittleEndian.Uint64(data[24:]))
		}
		v.words = append(v.words, hostileLarge, sdk.MaxEager, 1<<63, 8<<8, 4<<8, 8<<8|2, 4<<16|uint64(echoHandler), 1<<16|4,
			hostileLarge-1, hostileLarge/2, wire.MaxInlineGet, 256<<10, 1<<46, 1<<56-1, 1<<63-1, 1<<64-1)
		v.serve()
		v.peer, v.bystander = newPuppet(t, n, "peer"), newPuppet(t, n, "bystander")
		v.ctx, v.cancel = context.WithCancel(context.Background())
		defer func() {
			v.cancel()
			close(v.unblock)
		}()
		v.startOperations()

		attack(v)

		v.checkBystander()
		if bytes.Count(readOnly.Bytes(), []byte{0}) != hostileLarge {
			t.Errorf("a region was written through a key that can only read")
		}
		// The endpoint's end, and no context, must end every operation.
		_, _ = v.peer.endpoint.Close(), v.bystander.endpoint.Close()
		v.releaseHandlers()
		must(t, n.Close())
		v.pending.Wait()
		wantBudgetsFree(t, n)
	})
}

func (v *victim) serve() {
	n := v.node
	n.Handle(echoHandler, echo)
	n.Handle(blockHandler, func(Message) { <-v.unblock })
	n.HandleOffer(placedHandler, func(o Offer) { _ = o.Receive(context.Background(), make([]byte, 10), make([]byte, hostileLarge)) })
	n.HandleCall("echo", func(_ context.Context, call Call) ([]byte, error) { return call.Request, nil })
	n.HandleCall("wait", func(ctx context.Context, _ Call) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	listener, err := n.ListenStream("echo")
	must(v.t, err)
	v.pending.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			v.pending.Go(func() {
				_, _ = io.Copy(conn, conn)
				conn.Close()
			})
		}
	})
}

func (v *victim) releaseHandlers() {
	for {
		synctest.Wait()
		select {
		case v.unblock <- struct{}{}:
		default:
			return
		}
	}
}

// startOperations gives answers something to hit: transfers 1 to 5, requests 1 to 4, calls 1 and 2, stream 2 and tags 1 and 2.
func (v *victim) startOperations() {
	ctx, e, key, large := v.ctx, v.peer.endpoint, v.region.Key(CanAll), payload(0, hostileLarge)
	for _, operation := range []func(){
		func() { _ = e.Send(ctx, echoHandler, nil, large) },
		func() {
			if loan, err := e.NewLoan(hostileLarge); err == nil {
				_ = e.Lend(ctx, echoHandler, nil, loan, hostileLarge)
				if err := loan.Release(); err != nil {
					v.t.Errorf("a loan is not free after Lend: %v", err)
				}
			}
		},
		func() { _ = e.SendTag(ctx, 1, large) },
		func() { _ = e.Put(ctx, key, 0, large) },
		func() { _ = e.Get(ctx, key, 0, make([]byte, 8)) },
		func() { _ = e.Get(ctx, key, 0, make([]byte, hostileLarge)) },
		func() { _, _ = e.Atomic64(ctx, key, 0, AtomicAdd, 1) },
		func() { _ = e.Put(ctx, key, 0, large[:8]) },
		func() { _, _ = e.Call(ctx, "echo", nil, Pullable(large)) },
		func() { _, _ = e.Call(ctx, "echo", large) },
		func() { _, _ = e.RecvTag(ctx, 1, ExactTag, make([]byte, 10), make([]byte, hostileLarge)) },
		func() { _, _ = v.node.RecvTag(ctx, 2, ExactTag, make([]byte, 50)) },
		func() { _ = e.Flush(ctx) },
		func() {
			if conn, err := e.OpenStream(ctx, "echo"); err == nil {
				_, _ = conn.Write(large)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		},
	} {
		v.pending.Go(operation)
		synctest.Wait()
	}
}

func (v *victim) checkBystander() {
	p, text := v.bystander, []byte("still here")
	p.send(0, wire.Header{Kind: wire.Tag, Position: 0, Arg: 77}, text, false)
	p.send(0, wire.Header{Kind: wire.Message, Position: 1, Arg: uint64(echoHandler)}, text, false)
	p.deliver()
	got := make([]byte, len(text))
	_, err := p.endpoint.RecvTag(within(v.t, time.Second), 77, ExactTag, got)
	if echoes := p.lanes[0].count(wire.Message) + p.lanes[1].count(wire.Message); err != nil || !bytes.Equal(got, text) || echoes != 1 {
		v.t.Errorf("the bystander's tag came as %q with error %v, and its message got %d replies", got, err, echoes)
	}
}
