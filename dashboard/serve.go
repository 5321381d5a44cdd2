package dashboard

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// Serve starts the dashboard of node on a free loopback port and returns the
// page's URL, token included. It serves in the background until ctx ends.
func Serve(ctx context.Context, node Node, options ...Option) (string, error) {
	s := settingsOf(options)
	if err := s.whyReadOnly(node); err != nil && s.adminToken != "" {
		return "", fmt.Errorf("dashboard: %w", err)
	}
	return serve(ctx, options, func(options ...Option) (*Handler, error) { return New(node, options...), nil })
}

// ServeJob is [Serve] for the dashboard that [NewJob] returns.
func ServeJob(ctx context.Context, via *core.Node, addresses []string, options ...Option) (string, error) {
	return serve(ctx, options, func(options ...Option) (*Handler, error) { return NewJob(via, addresses, options...) })
}

func serve(ctx context.Context, options []Option, build func(...Option) (*Handler, error)) (string, error) {
	listener, err := net.Listen("tcp", settingsOf(options).address)
	if err != nil {
		return "", fmt.Errorf("dashboard: %w", err)
	}
	// The URL must work, so it names an address that can be dialled, and that host is allowed.
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	host := bound.Addr().Unmap()
	if host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	handler, err := build(append(slices.Clip(options), WithHosts(host.String()))...)
	if err != nil {
		listener.Close()
		return "", err
	}
	server := &http.Server{
		Handler:      handler,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  time.Minute,
	}
	context.AfterFunc(ctx, func() {
		server.Close()
		handler.Close()
	})
	go func() { _ = server.Serve(listener) }() // It retries temporary errors, and returns once closed.
	return fmt.Sprintf("http://%s/?token=%s", netip.AddrPortFrom(host, bound.Port()), url.QueryEscape(handler.Token())), nil
}
