package core

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var callOperations = []operation{
	{name: "call", huge: true, prepare: func(w *worker) step {
		return callStep(w, echoCall, func(method string, data []byte) ([]byte, error) { return w.out.Call(w.ctx, method, data) })
	}},
	{name: "call with bulk", prepare: func(w *worker) step { return bulkStep(w, 1) }},
	{name: "call with bulk in pieces", prepare: func(w *worker) step { return bulkStep(w, 3) }},
}

type callHandler = func(context.Context, Call) ([]byte, error)

func echoCall(_ context.Context, call Call) ([]byte, error) { return call.Request, nil }

// callStep checks that a call brings its data back, and runs its handler once.
func callStep(w *worker, handler callHandler, call func(method string, data []byte) ([]byte, error)) step {
	method := fmt.Sprint("worker ", w.id)
	var runs atomic.Int64
	w.server.HandleCall(method, func(ctx context.Context, call Call) ([]byte, error) {
		runs.Add(1)
		return handler(ctx, call)
	})
	return func(size int) error {
		data, got := w.fresh(size), []byte(nil)
		err := w.inFlight(func() (err error) { got, err = call(method, data); return err })
		if n := runs.Swap(0); err == nil && n != 1 {
			return fmt.Errorf("the handler ran %d times", n)
		}
		return same(err, got, data)
	}
}

func bulkStep(w *worker, pieces int) step {
	copyBulk := func(ctx context.Context, call Call) (_ []byte, err error) {
		offset := 0
		for _, piece := range split(make([]byte, call.Bulk[0].Size()), pieces) {
			err = errors.Join(err, call.Bulk[0].Pull(ctx, offset, piece), call.Bulk[1].Push(ctx, offset, piece))
			offset += len(piece)
		}
		return nil, err
	}
	return callStep(w, copyBulk, func(method string, data []byte) ([]byte, error) {
		room := w.blank(len(data))
		_, err := w.out.Call(w.ctx, method, nil, Pullable(data), Pushable(room))
		return room, err
	})
}

func callInBackground(ctx context.Context, e *Endpoint, method string, request []byte, bulk ...Bulk) <-chan error {
	return inBackground(func() error { _, err := e.Call(ctx, method, request, bulk...); return err })
}

func TestHandlersRunConcurrentlyAlsoAfterBeingQuick(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		const callers = 300 // past the first credit
		entered, leave := make(chan struct{}, callers), make(chan struct{}, callers)
		defer close(leave)
		p.server.HandleCall("meet", func(_ context.Context, call Call) ([]byte, error) {
			if len(call.Request) > 0 {
				entered <- struct{}{}
				<-leave
			}
			return nil, nil
		})
		ctx := soon(t)
		for _, quickCalls := range []int{0, 200, 200} {
			for range quickCalls {
				_, err := p.out.Call(ctx, "meet", nil)
				must(t, err)
			}
			var results []<-chan error
			for range callers {
				results = append(results, callInBackground(ctx, p.out, "meet", []byte("wait")))
			}
			for range callers {
				receive(t, entered)
			}
			wantUnharmed(t, p)
			for range callers {
				leave <- struct{}{}
			}
			for _, result := range results {
				must(t, receive(t, result))
			}
		}
	})
}

func TestDeadlineAndCancellationReachTheHandler(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		contexts := make(chan context.Context, 1)
		p.server.HandleCall("wait", func(ctx context.Context, _ Call) ([]byte, error) {
			contexts <- ctx
			<-ctx.Done()
			return nil, ctx.Err()
		})
		for _, size := range []int{0, largeSize} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			result := callInBackground(ctx, p.out, "wait", payload(0, size))
			handler := receive(t, contexts)
			want, _ := ctx.Deadline()
			if got, _ := handler.Deadline(); got.Sub(want).Abs() > patience || handler.Err() != nil {
				t.Fatalf("the handler's deadline is %v, want %v", got, want)
			}
			cancel()
			wantError(t, receive(t, result), `call "wait"`, context.Canceled, ErrOutcomeUnknown)
			receive(t, handler.Done())
		}
		_, err := p.out.Call(cancelled(), "wait", nil)
		wantError(t, err, "call", context.Canceled, ErrNotSent)

		result := callInBackground(t.Context(), p.out, "wait", nil)
		handler := receive(t, contexts)
		if _, bounded := handler.Deadline(); bounded {
			t.Fatal("the handler has a deadline that its caller has not")
		}
		_, err = p.out.Call(within(t, 10*time.Millisecond), "wait", nil)
		wantError(t, err, "call", context.DeadlineExceeded)
		must(t, p.out.Close())
		wantError(t, receive(t, result), "call", ErrOutcomeUnknown)
		receive(t, handler.Done())
	})
}

func TestHandlerErrorsKeepTheirClass(t *testing.T) {
	t.Parallel()
	p, plain := pairOn(t, "tcp"), errors.New("plain")
	for _, test := range []struct {
		returned, cause error
		class           ErrorClass
	}{
		{plain, nil, Permanent},
		{WithClass(Temporary, plain), nil, Temporary},
		{fmt.Errorf("wrapped: %w", WithClass(Refused, plain)), nil, Refused},
		{WithClass(OutcomeUnknown, plain), nil, OutcomeUnknown},
		{WithClass(0, plain), nil, Permanent},
		{fmt.Errorf("object: %w", fs.ErrNotExist), fs.ErrNotExist, Permanent},
		{WithClass(Temporary, context.DeadlineExceeded), context.DeadlineExceeded, Temporary},
		{&Error{Op: "inner", Outcome: ErrNotSent, Err: ErrBudget}, ErrBudget, Permanent},
		{&Error{Op: "inner", Outcome: ErrOutcomeUnknown, Err: plain}, nil, OutcomeUnknown},
	} {
		p.server.HandleCall("fail", func(context.Context, Call) ([]byte, error) { return []byte("ignored"), test.returned })
		reply, err := p.out.Call(soon(t), "fail", nil)
		remote, ok := errors.AsType[*RemoteError](err)
		if !ok || reply != nil || remote.Text != test.returned.Error() || ClassOf(err) != test.class || !errors.Is(remote.Unwrap(), test.cause) {
			t.Errorf("%v came back as %v, of class %v", test.returned, err, ClassOf(err))
		}
	}
	p.server.HandleCall("fail", func(context.Context, Call) ([]byte, error) {
		return nil, errors.New(strings.Repeat("\x1b[2J\n", 100_000))
	})
	if _, err := p.out.Call(soon(t), "fail", nil); err == nil || strings.ContainsAny(err.Error(), "\x1b\n") || len(err.Error()) > 10_000 {
		t.Errorf("got %.200q", err)
	}
}

func TestPanicFailsOneCall(t *testing.T) {
	t.Parallel()
	p := pairOn(t, "shm")
	p.server.HandleCall("risky", func(_ context.Context, call Call) ([]byte, error) {
		if len(call.Request) > 0 {
			panic("a secret")
		}
		return nil, nil
	})
	for range 2 {
		_, err := p.out.Call(soon(t), "risky", []byte("panic"))
		if wantError(t, err, `"risky"`, ErrHandlerPanic); strings.Contains(err.Error(), "secret") || ClassOf(err) != Permanent {
			t.Fatalf("got %v", err)
		}
		for range 100 {
			_, err = p.out.Call(soon(t), "risky", nil)
			must(t, err)
		}
	}
	if recorded(p.server, "a secret at call_test.go") != 2 {
		t.Fatalf("the server recorded %+v", p.server.Snapshot().Errors)
	}
}

func TestBadCallsGiveTypedErrors(t *testing.T) {
	t.Parallel()
	small := Config{Limits: Limits{MaxMessage: 100_000}}
	p := connect(t, small, small)
	p.server.HandleCall("large", func(context.Context, Call) ([]byte, error) { return payload(0, 100_001), nil })
	call := func(method string, size int, bulk ...Bulk) error {
		_, err := p.out.Call(soon(t), method, payload(0, size), bulk...)
		return err
	}
	wantError(t, call("nothing", 1), `"nothing"`, ErrRefused, ErrUnknownMethod)
	wantError(t, call("nothing", 100_000), `"nothing"`, ErrRefused, ErrUnknownMethod)
	wantError(t, call(strings.Repeat("x", 256), 1), "name", ErrNotSent, ErrTooLarge)
	wantError(t, call("large", 1, make([]Bulk, 65)...), "65 bulk", ErrNotSent, ErrTooLarge)
	wantError(t, call("large", 100_001), `"large"`, ErrRefused, ErrTooLarge)
	wantError(t, call("large", 1), "the reply", ErrTooLarge)

	longest := strings.Repeat("x", 255)
	p.server.HandleCall(longest, echoCall)
	must(t, errors.Join(call(longest, 64<<10, make([]Bulk, 64)...), call(longest, 100_000, make([]Bulk, 64)...)))

	p.server.HandleCall("misuse", func(ctx context.Context, call Call) ([]byte, error) {
		room := make([]byte, 8)
		return nil, []error{call.Bulk[0].Push(ctx, 0, room), call.Bulk[1].Pull(ctx, 0, room), call.Bulk[0].Pull(ctx, 1, room)}[len(call.Request)]
	})
	for i, cause := range []error{ErrNoRight, ErrNoRight, ErrOutOfBounds} {
		wantError(t, call("misuse", i, Pullable(payload(1, 8)), Pushable(make([]byte, 8))), "misuse", cause)
	}
	wantUnharmed(t, p)
}

func TestBulkIsOutOfReachOnceTheCallHasEnded(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		handles, stopped := make(chan BulkHandle, 1), make(chan error, 1)
		p.server.HandleCall("keep", func(_ context.Context, call Call) ([]byte, error) {
			handles <- call.Bulk[0]
			return nil, nil
		})
		// This handler pays no heed to its context.
		p.server.HandleCall("push on", func(_ context.Context, call Call) (_ []byte, err error) {
			err = call.Bulk[0].Push(t.Context(), 0, payload(1, call.Bulk[0].Size()))
			for handles <- call.Bulk[0]; err == nil; {
				err = call.Bulk[0].Push(t.Context(), 0, payload(1, call.Bulk[0].Size()))
			}
			stopped <- err
			return nil, err
		})
		for _, size := range []int{100, 4 << 20} {
			room := make([]byte, size)
			must(t, receive(t, callInBackground(soon(t), p.out, "keep", nil, Pushable(room))))
			wantError(t, receive(t, handles).Push(soon(t), 0, payload(1, size)), "put", ErrBadKey)

			ctx, cancel := context.WithCancel(t.Context())
			result := callInBackground(ctx, p.out, "push on", nil, Pushable(room))
			receive(t, handles)
			cancel()
			wantError(t, receive(t, result), "push on", context.Canceled)
			must(t, same(nil, room, payload(1, size)))
			clear(room)
			wantError(t, receive(t, stopped), "put", ErrBadKey)
			must(t, same(nil, room, make([]byte, size)))
		}
	})
}

func TestCallsNestInBothDirections(t *testing.T) {
	t.Parallel()
	eachLane(t, func(t *testing.T, p pair) {
		countDown := func(ctx context.Context, call Call) ([]byte, error) {
			if len(call.Request) == 0 {
				return nil, nil
			}
			reply, err := call.Endpoint.Call(ctx, "count down", call.Request[1:])
			return append(call.Request[:1:1], reply...), err
		}
		p.server.HandleCall("count down", countDown)
		p.client.HandleCall("count down", countDown)
		ctx := soon(t)
		var results []<-chan error
		for _, e := range []*Endpoint{p.out, p.in} {
			results = append(results, inBackground(func() (err error) {
				// The runs without nesting make the method count as quick.
				for i := 0; i < 100 && err == nil; i++ {
					request := payload(1, []int{0, 0, 0, 1, 20}[i/10%5])
					reply, failure := e.Call(ctx, "count down", request)
					err = same(failure, reply, request)
				}
				return err
			}))
		}
		must(t, errors.Join(receive(t, results[0]), receive(t, results[1])))
	})
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTenThousandTimeoutsLeaveNothingBehind(t *testing.T) {
	eachLane(t, func(t *testing.T, p pair) {
		// Replies are small and large, and come around the moment when their callers give up.
		replyTo := func(number uint64) []byte { return payload(number, []int{100, 100_000, 300_000}[number%3]) }
		p.server.HandleCall("slow", func(_ context.Context, call Call) ([]byte, error) {
			number := binary.LittleEndian.Uint64(call.Request)
			time.Sleep(time.Duration(number%8) * time.Millisecond)
			return replyTo(number), nil
		})
		noise()
		before := liveHeap()
		var numbers, timeouts, answers atomic.Uint64
		var calling sync.WaitGroup
		for caller := range 101 {
			calling.Go(func() {
				for timeouts.Load() < 10_000 && !t.Failed() {
					number, timeout := numbers.Add(1), 2*time.Millisecond
					if caller == 0 {
						timeout = patience
					}
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					reply, err := p.out.Call(ctx, "slow", seedHeader(number))
					cancel()
					if caller != 0 && errors.Is(err, context.DeadlineExceeded) {
						timeouts.Add(1)
					} else if answers.Add(1); same(err, reply, replyTo(number)) != nil {
						t.Errorf("call %d: %v", number, same(err, reply, replyTo(number)))
					}
				}
			})
		}
		calling.Wait()
		must(t, errors.Join(p.out.Flush(soon(t)), p.in.Flush(soon(t))))
		eventually(t, "every handler to end", func() bool { return heldBy(p.in) == 0 })
		// A lane holds its buffers until the last chunks, which nobody wants, have left it.
		eventually(t, "the heap to be within 4 MiB of what it was", func() bool {
			grown := liveHeap() - before
			t.Logf("the heap has grown by %d bytes", grown)
			return grown <= 4<<20
		})
		if answers.Load() == 0 {
			t.Fatal("no call was answered")
		}
	})
}
