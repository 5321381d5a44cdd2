package costs

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const (
	// inFlight is the size of a window, a batch, or a ring of requests.
	inFlight = 32
	// workTag is the tag of what is timed.
	workTag = echoTag + 1
)

// The workloads that others are set beside.
const (
	plainSend = "Send"
	tagTrip   = "SendTag and RecvTag round trip"
	plainCall = "Call round trip"
)

func interfaces() []Workload {
	all := []Workload{
		{Name: plainSend, run: trial.send},
		{Name: "Send under one deadline", Beside: plainSend, run: underDeadline(trial.send)},
		{Name: "Send with a new deadline each", Beside: plainSend, run: trial.sendWithTimeouts},
		{Name: "Window.Send", run: trial.sendInWindow},
		{Name: "SendBatch", run: trial.sendBatches},
		{Name: "SendTag", run: trial.sendTags},
		{Name: "Window.SendTag", run: trial.sendTagsInWindow},
		{Name: "StartSendTag and Wait", run: trial.startTags},
		{Name: tagTrip, Trips: true, run: trial.bounceTags},
		{Name: tagTrip + " under one deadline", Trips: true, Beside: tagTrip, run: underDeadline(trial.bounceTags)},
		{Name: "net.Conn Write", run: trial.write},
		{Name: "net.Conn round trip", Trips: true, run: trial.bounceOnStream},
		{Name: plainCall, Trips: true, run: trial.call},
		{Name: plainCall + " under one deadline", Trips: true, Beside: plainCall, run: underDeadline(trial.call)},
		{Name: "Call with a bulk handle round trip", Trips: true, run: trial.callWithBulk},
		{Name: "typed call in JSON round trip", Trips: true, run: trial.callTyped},
	}
	all = slices.Concat(all,
		accesses("Put", (*core.Endpoint).Put, (*core.Window).Put, (*core.Endpoint).StartPut),
		accesses("Get", (*core.Endpoint).Get, (*core.Window).Get, (*core.Endpoint).StartGet))
	for i := range all {
		all[i].Family, all[i].Sizes = Interface, smallAndLarge
	}
	return all
}

func underDeadline(run func(trial) (Timing, error)) func(trial) (Timing, error) {
	return func(t trial) (Timing, error) {
		ctx, cancel := context.WithTimeout(t.ctx, time.Hour)
		defer cancel()
		t.ctx = ctx
		return run(t)
	}
}

func (t trial) confirmSends(sent int) error { return confirm(t.ctx, t.node, t.ep, countID, sent) }

func (t trial) send() (Timing, error) {
	return t.rate(func() error { return t.ep.Send(t.ctx, countID, nil, t.payload) }, t.confirmSends)
}

func (t trial) sendWithTimeouts() (Timing, error) {
	return t.rate(func() error {
		ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
		defer cancel()
		return t.ep.Send(ctx, countID, nil, t.payload)
	}, t.confirmSends)
}

func (t trial) sendInWindow() (Timing, error) {
	window := t.ep.Window(inFlight)
	return t.rate(func() error { return window.Send(t.ctx, countID, nil, t.payload) },
		func(sent int) error { return errors.Join(window.Wait(t.ctx), t.confirmSends(sent)) })
}

func (t trial) sendBatches() (Timing, error) {
	batch := slices.Repeat([]core.Outgoing{{Payload: t.payload}}, inFlight)
	timing, err := t.rate(func() error {
		_, err := t.ep.SendBatch(t.ctx, countID, batch)
		return err
	}, func(batches int) error { return t.confirmSends(batches * inFlight) })
	timing.PerSecond *= inFlight
	return timing, err
}

// endTags ends a receiveOrder, and checks its count.
func (t trial) endTags(tag uint64, sent int) error {
	var count [8]byte
	err := t.ep.SendTag(t.ctx, tag)
	if err == nil {
		_, err = t.ep.RecvTag(t.ctx, tag, core.ExactTag, count[:])
	}
	if err != nil {
		return err
	}
	return checkCount(sent, binary.LittleEndian.Uint64(count[:]))
}

// tagRate times send, while the peer blocks for each message. drain, if any, waits for those in flight.
func (t trial) tagRate(send func() error, drain func(context.Context) error) (Timing, error) {
	if _, err := takeTags.Call(t.ctx, t.ep, receiveOrder{Tag: workTag, Size: len(t.payload)}); err != nil {
		return Timing{}, err
	}
	return t.rate(send, func(sent int) (err error) {
		if drain != nil {
			err = drain(t.ctx)
		}
		return errors.Join(err, t.endTags(workTag, sent))
	})
}

func (t trial) sendTags() (Timing, error) {
	return t.tagRate(func() error { return t.ep.SendTag(t.ctx, workTag, t.payload) }, nil)
}

func (t trial) sendTagsInWindow() (Timing, error) {
	window := t.ep.Window(inFlight)
	return t.tagRate(func() error { return window.SendTag(t.ctx, workTag, t.payload) }, window.Wait)
}

func (t trial) startTags() (Timing, error) {
	return t.tagRate(t.inRing(func() *core.Request { return t.ep.StartSendTag(t.ctx, workTag, t.payload) }))
}

// inRing returns what waits for the oldest request and starts another, and what waits for all.
func (t trial) inRing(start func() *core.Request) (next func() error, drain func(context.Context) error) {
	ring, started := make([]*core.Request, inFlight), 0
	return func() (err error) {
		oldest := &ring[started%inFlight]
		if started++; *oldest != nil {
			_, err = (*oldest).Wait(t.ctx)
		}
		*oldest = start()
		return err
	}, func(ctx context.Context) error { return core.WaitAll(ctx, ring[:min(started, inFlight)]...) }
}

func (t trial) bounceTags() (Timing, error) {
	if _, err := takeTags.Call(t.ctx, t.ep, receiveOrder{workTag, len(t.payload), true}); err != nil {
		return Timing{}, err
	}
	sent := 0
	timing, err := t.trips(func() error {
		sent++
		err := t.ep.SendTag(t.ctx, workTag, t.payload)
		if err == nil {
			_, err = t.ep.RecvTag(t.ctx, workTag, core.ExactTag, t.payload)
		}
		return err
	})
	return timing, errors.Join(err, t.endTags(workTag, sent))
}

// onStream opens a stream for run. end closes it for writing, and checks the peer's count.
func (t trial) onStream(echo bool, run func(conn io.ReadWriter, end func(sent int) error) (Timing, error)) (Timing, error) {
	if _, err := takeStream.Call(t.ctx, t.ep, receiveOrder{Size: len(t.payload), Echo: echo}); err != nil {
		return Timing{}, err
	}
	conn, err := t.ep.OpenStream(t.ctx, streamName)
	if err != nil {
		return Timing{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(t.ctx, func() { conn.Close() })()
	return run(conn, func(sent int) error {
		var count uint64
		if err := errors.Join(conn.(core.Stream).CloseWrite(), binary.Read(conn, binary.LittleEndian, &count)); err != nil {
			return err
		}
		return checkCount(sent, count)
	})
}

func (t trial) write() (Timing, error) {
	return t.onStream(false, func(conn io.ReadWriter, end func(int) error) (Timing, error) {
		return t.rate(func() error {
			_, err := conn.Write(t.payload)
			return err
		}, end)
	})
}

func (t trial) bounceOnStream() (Timing, error) {
	return t.onStream(true, func(conn io.ReadWriter, end func(int) error) (Timing, error) {
		sent := 0
		timing, err := t.trips(func() error {
			sent++
			_, err := conn.Write(t.payload)
			if err == nil {
				_, err = io.ReadFull(conn, t.payload)
			}
			return err
		})
		return timing, errors.Join(err, end(sent))
	})
}

// checkEcho passes on a call's error, or checks the length of its reply.
func (t trial) checkEcho(reply []byte, err error) error {
	if err != nil {
		return err
	}
	return checkCount(len(t.payload), uint64(len(reply)))
}

func (t trial) callTyped() (Timing, error) {
	return t.trips(func() error {
		reply, err := echoRecord.Call(t.ctx, t.ep, record{"payload", t.payload})
		return t.checkEcho(reply.Data, err)
	})
}

// accesses returns the workloads of Put or Get, on each kind of region. An access is over only when its bytes have arrived.
func accesses(name string,
	blocking func(*core.Endpoint, context.Context, core.Key, int, []byte) error,
	windowed func(*core.Window, context.Context, core.Key, int, []byte) error,
	start func(*core.Endpoint, context.Context, core.Key, int, []byte) *core.Request,
) (all []Workload) {
	for _, region := range []struct {
		name string
		key  func(regionKeys) core.Key
	}{
		{" with Alloc", func(keys regionKeys) core.Key { return keys.Allocated }},
		{" with Register", func(keys regionKeys) core.Key { return keys.Registered }},
	} {
		all = append(all, Workload{Name: name + region.name, run: func(t trial) (Timing, error) {
			key := region.key(t.keys)
			return t.rate(func() error { return blocking(t.ep, t.ctx, key, 0, t.payload) }, nil)
		}}, Workload{Name: "Window." + name + region.name, run: func(t trial) (Timing, error) {
			key, window := region.key(t.keys), t.ep.Window(inFlight)
			return t.rate(func() error { return windowed(window, t.ctx, key, 0, t.payload) }, func(int) error { return window.Wait(t.ctx) })
		}}, Workload{Name: "Start" + name + " and Wait" + region.name, run: func(t trial) (Timing, error) {
			key := region.key(t.keys)
			next, drain := t.inRing(func() *core.Request { return start(t.ep, t.ctx, key, 0, t.payload) })
			return t.rate(next, func(int) error { return drain(t.ctx) })
		}})
	}
	return all
}
