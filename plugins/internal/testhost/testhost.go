// Package testhost runs a module in the real sandbox for the harness of package
// sdktest, which may be in another process. It listens on a Unix socket in a
// folder that only its user can enter.
package testhost

import (
	"context"
	"encoding/gob"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/wasmlane/wasmlane/plugins/internal/sandbox"
	"github.com/wasmlane/wasmlane/sdk/caller"
)

// A Host gives each harness that connects an instance of one module.
type Host struct {
	code      *sandbox.Module
	listener  net.Listener
	stop      context.CancelFunc
	serving   sync.WaitGroup
	instances atomic.Int64
}

// Start compiles wasm and serves it until Close.
func Start(ctx context.Context, wasm []byte) (*Host, error) {
	code, err := sandbox.Compile(ctx, wasm, sandbox.Hash(wasm))
	if err != nil {
		return nil, err
	}
	h := &Host{code: code}
	if h.listener, err = listen(); err != nil {
		code.Close()
		return nil, err
	}
	ctx, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	h.serving.Go(func() {
		for {
			conn, err := h.listener.Accept()
			if err != nil {
				return
			}
			h.instances.Add(1)
			h.serving.Go(func() { h.serve(ctx, conn) })
		}
	})
	return h, nil
}

func listen() (net.Listener, error) {
	dir, err := os.MkdirTemp("", "wasmlane-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "host"))
	if err != nil {
		_ = os.Remove(dir)
	}
	return listener, err
}

// Socket returns the value of caller.TestHostEnv that leads a harness to h.
func (h *Host) Socket() string { return h.listener.Addr().String() }

// Used reports whether any harness has connected.
func (h *Host) Used() bool { return h.instances.Load() > 0 }

// serve gives every call after a failure the same one, as the instance is then in no known state.
func (h *Host) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var result caller.RemoteResult
	instance, failure := h.code.Start(func(line string) { result.Lines = append(result.Lines, line) })
	if failure == nil {
		defer instance.Close()
	}
	calls, results := gob.NewDecoder(conn), gob.NewEncoder(conn)
	for {
		var call caller.RemoteCall
		if calls.Decode(&call) != nil {
			return
		}
		if failure == nil {
			result.Answer, failure = instance.Call(call.Hook, call.Input)
		}
		if failure != nil {
			result.Failure = failure.Error()
		}
		if results.Encode(result) != nil {
			return
		}
		result = caller.RemoteResult{}
	}
}

// Close ends every instance and removes the socket.
func (h *Host) Close() error {
	h.listener.Close()
	h.stop()
	h.serving.Wait()
	h.code.Close()
	return os.RemoveAll(filepath.Dir(h.Socket()))
}
