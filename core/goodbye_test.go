package core

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

// Bytes that reach a closed socket reset the connection, and with it a goodbye that is still on its way.
func TestAPeerHearsOfACloseWhoseFlushTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // Closed sockets linger.
		network := &memory.Network{}
		config := Config{network: network, Spinners: -1, Encryption: EncryptNever, CloseTimeout: time.Second}
		server := openNode(t, config)
		address, err := server.Listen("server:1")
		must(t, err)
		out := dial(t, openNode(t, config), address)
		out.StartSendTag(soon(t), 1, payload(1, 1<<20))
		must(t, out.session.Flush(soon(t)))
		in := server.Endpoints()[0]
		network.Wires()[0].Delay(10 * time.Millisecond)
		go func() {
			for in.SendTag(context.Background(), 2) == nil {
				time.Sleep(time.Millisecond)
			}
		}()

		start := time.Now()
		wantError(t, out.Close(), "close", context.DeadlineExceeded)
		if took := time.Since(start); took > config.CloseTimeout {
			t.Errorf("Close took %v", took)
		}
		receive(t, in.Done())
		wantError(t, in.Err(), "closed", ErrPeerClosed)
	})
}
