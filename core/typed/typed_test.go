package typed

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

type gobCodec struct{}

func (gobCodec) Marshal(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func (gobCodec) Unmarshal(data []byte, into any) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into)
}

func connect(t *testing.T) (context.Context, *core.Node, *core.Client) {
	var nodes [2]*core.Node
	for i := range nodes {
		n, err := core.Open(core.Config{Key: make([]byte, core.KeySize), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { n.Close() })
		nodes[i] = n
	}
	address, err := nodes[0].Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, nodes[0], nodes[1].Client(address)
}

type object struct {
	Name string
	Key  core.Key
}

func TestValuesKeysAndBulkCrossWithAnyCodec(t *testing.T) {
	ctx, server, client := connect(t)
	endpoint, err := client.Endpoint(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for _, codec := range []Codec{nil, gobCodec{}} {
		store := Method[string, object]{Name: "store", Codec: codec}
		store.Handle(server, func(ctx context.Context, call core.Call, name string) (object, error) {
			if name == "missing" {
				return object{}, fs.ErrNotExist
			}
			data := make([]byte, call.Bulk[0].Size())
			return object{name, server.Register(data).Key(core.CanRead)}, call.Bulk[0].Pull(ctx, 0, data)
		})
		for _, peer := range []Caller{client, endpoint} {
			stored, err := store.Call(ctx, peer, "greeting", core.Pullable([]byte("hello")))
			got := make([]byte, stored.Key.Size())
			if err = errors.Join(err, endpoint.Get(ctx, stored.Key, 0, got)); err != nil || stored.Name != "greeting" || string(got) != "hello" {
				t.Errorf("%T: got %+v with %q, %v", codec, stored, got, err)
			}
			if _, err := store.Call(ctx, peer, "missing"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%T: got %v", codec, err)
			}
		}
	}
}

func TestCodecFailuresArePermanentAndNameTheirStep(t *testing.T) {
	ctx, server, client := connect(t)
	Method[int, int]{Name: "same"}.Handle(server, func(_ context.Context, _ core.Call, n int) (int, error) { return n, nil })
	Method[int, func()]{Name: "function"}.Handle(server, func(context.Context, core.Call, int) (func(), error) { return func() {}, nil })
	failure := func(_ int, err error) error { return err }
	_, badReply := Method[int, string]{Name: "same"}.Call(ctx, client, 1)
	for step, err := range map[string]error{
		"encode the request": failure(Method[func(), int]{Name: "same"}.Call(ctx, client, func() {})),
		"decode the request": failure(Method[int, int]{Name: "same", Codec: gobCodec{}}.Call(ctx, client, 1)),
		"unsupported type":   failure(Method[int, int]{Name: "function"}.Call(ctx, client, 1)),
		"decode the reply":   badReply,
	} {
		if err == nil || !strings.Contains(err.Error(), step) || core.ClassOf(err) != core.Permanent {
			t.Errorf("%s: got %v", step, err)
		}
	}
}

func TestOnlyAnIdempotentMethodIsRepeated(t *testing.T) {
	ctx, server, client := connect(t)
	for _, idempotent := range []bool{false, true} {
		method := Method[int, int]{Name: "unsure", Idempotent: idempotent}
		var runs atomic.Int64
		method.Handle(server, func(context.Context, core.Call, int) (int, error) {
			if runs.Add(1) == 1 {
				return 0, core.WithClass(core.OutcomeUnknown, errors.New("perhaps"))
			}
			return 0, nil
		})
		if _, err := method.Call(ctx, client, 0); (err == nil) != idempotent || (runs.Load() == 2) != idempotent {
			t.Errorf("idempotent = %v: %d runs, %v", idempotent, runs.Load(), err)
		}
	}
}
