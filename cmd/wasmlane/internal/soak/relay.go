package main

import (
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
)

// A relay forwards loopback connections to the server, and can cut them.
type relay struct {
	net.Listener
	mu sync.Mutex
	// links maps each client's connection to the one with the server.
	links map[*net.TCPConn]*net.TCPConn
}

func newRelay(server string) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{Listener: listener, links: map[*net.TCPConn]*net.TCPConn{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.forward(client.(*net.TCPConn), server)
		}
	}()
	return r, nil
}

func (r *relay) forward(client *net.TCPConn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	r.mu.Lock()
	r.links[client] = server.(*net.TCPConn)
	r.mu.Unlock()

	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1]) // However it ends, so does the link.
			ended <- struct{}{}
		}()
	}
	<-ended
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, client)
}

// cut ends a random link, and reports whether there was one.
// The bytes inside the relay are lost. Each side gets a reset or an ordinary end of file.
func (r *relay) cut() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.links) == 0 {
		return false
	}
	client := slices.Collect(maps.Keys(r.links))[rand.IntN(len(r.links))]
	for _, conn := range []*net.TCPConn{client, r.links[client]} {
		if rand.IntN(2) == 0 {
			_ = conn.SetLinger(0) // It fails only if the link has ended already.
		}
		conn.Close()
	}
	delete(r.links, client)
	return true
}
