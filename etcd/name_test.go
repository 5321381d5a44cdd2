package etcd

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// A service holds the name "db". Its method "who" returns its id, and "slow" does so once it may proceed.
type service struct {
	process
	*Registration
	node             *core.Node
	entered, proceed chan struct{}
}

func (s *server) serve(id string) *service {
	v := &service{process: s.connect(), node: openNode(s.t), entered: make(chan struct{}, 8), proceed: make(chan struct{})}
	v.node.HandleCall("who", func(context.Context, core.Call) ([]byte, error) { return []byte(id), nil })
	v.node.HandleCall("slow", func(ctx context.Context, _ core.Call) ([]byte, error) {
		v.entered <- struct{}{}
		select {
		case <-v.proceed:
		case <-ctx.Done():
		}
		return []byte(id), nil
	})
	address, err := v.node.Listen("127.0.0.1:0")
	must(s.t, err)
	v.Registration, err = v.Register(soon(s.t), "db", address)
	must(s.t, err)
	return v
}

func (p process) dial(t *testing.T) *Client {
	c, err := p.Client(openNode(t), " DB\n")
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// awaitHolder calls until id answers. No call may fail meanwhile.
func awaitHolder(t *testing.T, c *Client, id string) {
	t.Helper()
	eventually(t, id+" to answer", func() bool {
		reply, err := c.CallIdempotent(soon(t), "who", nil)
		must(t, err)
		return string(reply) == id
	})
}

type answer struct {
	reply string
	err   error
}

func inBackground(call func() ([]byte, error)) <-chan answer {
	done := make(chan answer, 1)
	go func() {
		reply, err := call()
		done <- answer{string(reply), err}
	}()
	return done
}

func TestCallsWaitForTheName(t *testing.T) {
	s := startServer(t)
	p := s.connect()
	c := p.dial(t)
	p.awaitLog(t, "not registered")
	err := c.Send(within(t, 10*time.Millisecond), 1, nil)
	if !errors.Is(err, ErrNotRegistered) || !errors.Is(err, core.ErrNotSent) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	early := inBackground(func() ([]byte, error) { return c.Call(soon(t), "who", nil) })
	s.serve("a")
	if got := <-early; got != (answer{"a", nil}) {
		t.Errorf("got %v", got)
	}
	e, err := c.Endpoint(soon(t))
	must(t, err)
	must(t, c.Close())
	if _, err := c.Call(soon(t), "who", nil); !errors.Is(err, net.ErrClosed) || e.Err() == nil {
		t.Errorf("after Close: %v, and the endpoint has %v", err, e.Err())
	}
}

func TestClientFollowsAPlannedMoveAndBack(t *testing.T) {
	s := startServer(t)
	a, c := s.serve("a"), s.connect().dial(t)
	underWay := inBackground(func() ([]byte, error) { return c.Call(soon(t), "slow", nil) })
	<-a.entered
	b := s.serve("b")
	awaitHolder(t, c, "b")
	close(a.proceed)
	if got := <-underWay; got != (answer{"a", nil}) {
		t.Errorf("the call under way got %v", got)
	}
	must(t, b.Withdraw(soon(t)))
	awaitHolder(t, c, "a")
}

func TestOnlyIdempotentCallsAreRepeatedAtTheNextHolder(t *testing.T) {
	s := startServer(t)
	a := s.serve("a")
	s.ttl = shortTTL // It is how long the client lets calls go on at the old holder.
	c := s.connect().dial(t)
	s.ttl = time.Hour
	once := inBackground(func() ([]byte, error) { return c.Call(soon(t), "slow", nil) })
	repeatable := inBackground(func() ([]byte, error) { return c.CallIdempotent(soon(t), "slow", nil) })
	<-a.entered
	<-a.entered
	b := s.serve("b")
	close(b.proceed)
	if got := <-once; !errors.Is(got.err, core.ErrOutcomeUnknown) {
		t.Errorf("Call got %v", got)
	}
	if got := <-repeatable; got != (answer{"b", nil}) || len(b.entered) != 1 {
		t.Errorf("CallIdempotent got %v, and b saw %d calls", got, len(b.entered))
	}
}

func TestACallLeavesADeadHolder(t *testing.T) {
	s := startServer(t)
	s.ttl = shortTTL
	a, c := s.serve("a"), s.connect().dial(t)
	e, err := c.Endpoint(soon(t))
	must(t, err)
	a.crash()
	a.node.Close()
	<-e.Done()
	dialling := inBackground(func() ([]byte, error) { return c.Call(soon(t), "who", nil) })
	eventually(t, "the lease to expire", func() bool {
		_, err := c.store.Resolve(soon(t), "db")
		return errors.Is(err, ErrNotRegistered)
	})
	s.serve("b")
	if got := <-dialling; got != (answer{"b", nil}) {
		t.Errorf("got %v", got)
	}
}

func TestNamesSurviveARestart(t *testing.T) {
	for name, meanwhile := range outages {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			s.ttl = shortTTL
			for other, i := s.client(), 0; i < 20; i++ { // An etcd that starts afresh is then at an earlier revision.
				_, err := other.Put(soon(t), "other", "")
				must(t, err)
			}
			a, c := s.serve("a"), s.connect().dial(t)
			awaitHolder(t, c, "a")
			s.kill()
			a.awaitLog(t, "does not answer") // By now the outage is longer than the TTL.
			awaitHolder(t, c, "a")
			meanwhile(s)
			s.start()
			a.awaitLog(t, "answers again")
			time.Sleep(2 * shortTTL)
			awaitHolder(t, s.connect().dial(t), "a")
			s.serve("b")
			awaitHolder(t, c, "b")
		})
	}
}

func TestALostLeaseDoesNotTakeTheNameBack(t *testing.T) {
	s := startServer(t)
	s.ttl = 4 * shortTTL // A renewal finds the loss.
	a := s.serve("a")
	leases, err := a.client.Leases(soon(t))
	must(t, err)
	s.ttl = time.Hour
	b := s.serve("b")
	_, err = a.client.Revoke(soon(t), leases.Leases[0].ID)
	must(t, err)
	a.awaitLog(t, "dropped this process's lease")
	eventually(t, "a's key to be back", func() bool {
		found, err := a.client.Get(soon(t), a.key)
		return err == nil && found.Count == 1
	})
	c := s.connect().dial(t)
	awaitHolder(t, c, "b")
	must(t, b.Close())
	awaitHolder(t, c, "a")
}

func TestBadNamesAndAddresses(t *testing.T) {
	p := startServer(t).connect()
	for _, c := range []struct{ name, address, cause string }{
		{" ", "127.0.0.1:1", "1 to 256 bytes"},
		{strings.Repeat("n", 257), "127.0.0.1:1", "1 to 256 bytes"},
		{"db", ":7400", "cannot dial"},
		{"db", "[::]:7400", "cannot dial"},
		{"db", "127.0.0.1", "cannot dial"},
		{"db", "127.0.0.1:0", "cannot dial"},
	} {
		if _, err := p.Register(soon(t), c.name, c.address); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
