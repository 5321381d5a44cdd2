package dashboard

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Serve starts the dashboard of node on a free loopback port and returns the
// page's URL, token included. It serves in the background until ctx ends.
func Serve(ctx context.Context, node Node, options ...Option) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("dashboard: %w", err)
	}
	handler := New(node, options...)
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
	return fmt.Sprintf("http://%s/?token=%s", listener.Addr(), url.QueryEscape(handler.Token())), nil
}
