package core

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
)

// lobbyGrace is how long a handshake is safe from being crowded out.
const lobbyGrace = time.Second

var errCrowdedOut = fmt.Errorf("%w: a slow handshake had to make room under Limits.Handshakes", ErrBudget)

// A lobby holds the connections that have yet to prove the key. When it is
// full the oldest goes, so that silent strangers cannot keep peers out.
type lobby struct {
	mu     sync.Mutex
	guests []guest
}

type guest struct {
	conn net.Conn
	came time.Time
}

func (l *lobby) enter(conn net.Conn, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.guests) >= limit {
		if time.Since(l.guests[0].came) >= lobbyGrace {
			l.guests[0].conn.Close()
			l.guests = slices.Delete(l.guests, 0, 1)
			continue
		}
		l.mu.Unlock()
		time.Sleep(time.Millisecond)
		l.mu.Lock()
	}
	l.guests = append(l.guests, guest{conn, time.Now()})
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
