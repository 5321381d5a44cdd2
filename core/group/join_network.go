package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/embedded"
	"github.com/wasmlane/wasmlane/core/group/internal/launch"
)

// resolvePause is the time between tries at a name that does not resolve, as a new pod's does not at first.
const resolvePause = 250 * time.Millisecond

// open finds the store, and makes this rank listen.
func (s *joining) open(ctx context.Context) error {
	storeAddress := s.config.Master
	if s.store != nil {
		storeAddress = s.store.Address()
	}
	host, port := s.config.listenAt()
	advertised := host
	if host == "" || net.ParseIP(host).IsUnspecified() {
		var err error
		if advertised, err = route(ctx, storeAddress); err != nil {
			return s.unreachable(ctx, err)
		}
		// Debian, for one, resolves a host's own name to loopback, which is of no use to other hosts.
		name, _, _ := net.SplitHostPort(storeAddress)
		if net.ParseIP(advertised).IsLoopback() && net.ParseIP(name) == nil && !launch.MeansLoopback(name) && !s.config.local {
			host, advertised = cmp.Or(host, "0.0.0.0"), name
		}
	}
	if s.store == nil {
		s.openStore(host)
	}
	bound, err := s.node.Listen(net.JoinHostPort(cmp.Or(host, advertised), port))
	if err != nil {
		return err
	}
	boundHost, port, err := net.SplitHostPort(bound)
	if !net.ParseIP(boundHost).IsUnspecified() {
		advertised = boundHost
	}
	s.self.Address = net.JoinHostPort(advertised, port)
	return err
}

// route returns this host's address on the way to another. It sends nothing there.
func route(ctx context.Context, to string) (string, error) {
	var last error
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "udp", to)
		if err == nil {
			defer conn.Close()
			host, _, err := net.SplitHostPort(conn.LocalAddr().String())
			return host, err
		}
		if _, malformed := errors.AsType[*net.AddrError](err); malformed {
			return "", err
		}
		if last = cmp.Or(last, err); within(resolvePause, ctx.Done()) {
			return "", last
		}
	}
}

func (s *joining) openStore(host string) {
	c := &s.config
	if c.Rank == 0 {
		masterHost, port, _ := net.SplitHostPort(c.Master) // Config.settle has checked it.
		s.host = embedded.Serve(s.node, c.Master, c.Job, c.Size)
		_, s.noStore = s.node.Listen(net.JoinHostPort(cmp.Or(host, masterHost), port))
		if s.noStore == nil {
			s.store = s.host
			return
		}
	}
	// A rank 0 that cannot listen may find a rival there, or its own node from an earlier job.
	s.store = embedded.Reach(s.node, c.Master)
}

// unreachable explains why this rank could not put its claim in the store.
func (s *joining) unreachable(ctx context.Context, err error) error {
	switch c := &s.config; {
	case s.noStore != nil:
		return fmt.Errorf("rank 0 cannot keep the store at %s; set WASMLANE_MASTER_PORT to a free port, "+
			"or WASMLANE_GROUP_LISTEN to an address of this host: %w", c.Master, s.noStore)
	case c.Store != nil:
		return fmt.Errorf("the store at %s cannot be used: %w", c.Store.Address(), errors.Join(err, ctx.Err()))
	case c.Rank == 0 || ctx.Err() == nil && core.ClassOf(err) == core.Permanent:
		return fmt.Errorf("the store of rank 0 at %s cannot be used: %w", c.Master, err)
	}
	return &failure{Cause: causeOf(ErrAbsent), Ranks: []int{0}, local: ctx.Err(), Text: fmt.Sprintf(
		"rank 0 did not open its store at %s within %v (%v)", s.config.Master, time.Since(s.began).Round(tick), err)}
}

// storeFailed explains a store that took this rank's claim, and then gave no verdict.
func (s *joining) storeFailed(ctx context.Context, r *roll) error {
	why, said := ErrStalled, "does not answer"
	if err := context.Cause(s.watching); err != nil {
		why, said = ErrDead, fmt.Sprintf("is gone (%v)", err)
	}
	if s.config.Store == nil {
		return &failure{Cause: causeOf(why), Ranks: []int{0}, Text: "rank 0, which keeps the store, " + said, local: ctx.Err()}
	}
	said = fmt.Sprintf("the store at %s %s", s.store.Address(), said)
	missing, known := r.missing()
	if !known || len(missing) == 0 {
		return errors.Join(errors.New(said), ctx.Err())
	}
	return &failure{Cause: causeOf(ErrAbsent), Ranks: missing, local: ctx.Err(),
		Text: fmt.Sprintf("%s, and %s had not joined by then", said, nameRanks(missing, plainRank))}
}
