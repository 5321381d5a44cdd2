package demo

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// A cable forwards loopback connections to the receiver, so that the demo has something real to cut.
type cable struct {
	net.Listener
	plug atomic.Pointer[plug]
}

// A plug is one period of the cable being whole. Its connections end with it.
type plug struct {
	context.Context
	pull context.CancelFunc
}

// layCable forwards to target until ctx ends.
func layCable(ctx context.Context, target string) (*cable, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	c := &cable{Listener: listener}
	c.mend(ctx)
	go func() {
		for near, err := c.Accept(); err == nil; near, err = c.Accept() {
			go forward(c.plug.Load(), near, target)
		}
	}()
	return c, nil
}

func (c *cable) mend(ctx context.Context) {
	whole, pull := context.WithCancel(ctx)
	c.plug.Store(&plug{whole, pull})
}

// cut ends every connection, with the bytes that are under way, and lets none through for a while.
func (c *cable) cut(ctx context.Context, outage time.Duration) {
	c.plug.Load().pull()
	time.AfterFunc(outage, func() { c.mend(ctx) })
}

func forward(whole context.Context, near net.Conn, target string) {
	defer near.Close()
	far, err := new(net.Dialer).DialContext(whole, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	link, end := context.WithCancel(whole)
	defer end()
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // The nodes see any failure.
		end()
	}
	go carry(far, near)
	go carry(near, far)
	<-link.Done()
}
