package core

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// A handshake is safe from being crowded out for lobbyGrace. A peer speaks as soon
// as it has connected, so one that has not is safe only for silenceGrace.
const (
	lobbyGrace   = time.Second
	silenceGrace = 100 * time.Millisecond
)

var errCrowdedOut = fmt.Errorf("%w: a slow handshake had to make room under Limits.Handshakes", ErrBudget)

// A lobby holds the connections that have yet to prove the key. When it is
// full the oldest goes, so that silent strangers cannot keep peers out.
type lobby struct {
	mu     sync.Mutex
	guests []guest
}

type guest struct {
	conn  net.Conn
	came  time.Time
	grace time.Duration
}

func (l *lobby) enter(conn net.Conn, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.guests) >= limit {
		now := time.Now()
		if i := slices.IndexFunc(l.guests, func(g guest) bool { return now.Sub(g.came) >= g.grace }); i >= 0 {
			l.guests[i].conn.Close()
			l.guests = slices.Delete(l.guests, i, i+1)
			continue
		}
		l.mu.Unlock()
		time.Sleep(time.Millisecond)
		l.mu.Lock()
	}
	l.guests = append(l.guests, guest{conn, time.Now(), silenceGrace})
}

// attend returns a copy of config that tells the lobby when conn has begun its handshake.
func (l *lobby) attend(conn net.Conn, config *tls.Config) *tls.Config {
	attentive := config.Clone()
	attentive.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		l.mu.Lock()
		if i := slices.IndexFunc(l.guests, func(g guest) bool { return g.conn == conn }); i >= 0 {
			l.guests[i].grace = lobbyGrace
		}
		l.mu.Unlock()
		if config.GetConfigForClient == nil {
			return nil, nil
		}
		return config.GetConfigForClient(hello)
	}
	return attentive
}

// leave reports whether conn had been crowded out.
func (l *lobby) leave(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.guests)
	l.guests = slices.DeleteFunc(l.guests, func(g guest) bool { return g.conn == conn })
	return len(l.guests) == before
}

func (l *lobby) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.guests)
}
