package group

import (
	"errors"
	"testing"
)

func dupAll(t *testing.T, groups []*Group) []*Group {
	t.Helper()
	return derive(t, groups, func(g *Group) (*Group, error) { return g.Dup(soon(t)) })
}

func TestClosingAGroupThatHasNoStreamsIsNoticed(t *testing.T) {
	t.Parallel()
	for name, need := range map[string]func(*testing.T, *Group) error{
		"barrier": func(t *testing.T, g *Group) error { return g.Barrier(soon(t)) },
		"send":    func(t *testing.T, g *Group) error { return g.Send(soon(t), 1-g.Rank(), make([]byte, 8<<20)) },
		"receive": func(t *testing.T, g *Group) error {
			_, err := g.Recv(soon(t), 1-g.Rank(), nil)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for closer := range 2 {
				world := newWorld(t, 2)
				dups := dupAll(t, world)
				must(t, dups[closer].Close())
				wantBlame(t, need(t, dups[1-closer]), ErrDead, closer)
				j := world[closer].job
				j.mu.Lock()
				for c := range j.arrivals {
					if c.Group == dups[0].Name() {
						t.Errorf("rank %d keeps %+v", closer, c)
					}
				}
				j.mu.Unlock()
				must(t, errors.Join(barriers(soon(t), world)...))
			}
		})
	}
}

func TestAMessageOutlivesItsSendersClose(t *testing.T) {
	dups := dupAll(t, newWorld(t, 2))
	must(t, dups[1].Send(soon(t), 0, []byte("last")))
	must(t, dups[1].Close())
	if n, err := dups[0].Recv(soon(t), 1, make([]byte, 8)); n != 4 || err != nil {
		t.Errorf("got %d bytes and %v", n, err)
	}
}

func TestAGroupYetToBeMadeIsNotTakenForClosed(t *testing.T) {
	world := newWorld(t, 1)
	first, second := dupAll(t, world), dupAll(t, world)
	grandchild := dupAll(t, first)[0]
	shrunk, err := second[0].Shrink(soon(t))
	must(t, err)
	all(t, []*Group{first[0], shrunk}, (*Group).Close)
	for name, want := range map[string]bool{
		"world": false, "world/1": true, grandchild.Name(): false, "world/1/2": true, "world/2": false, shrunk.Name(): true,
		"world/2/1": false, "world/3:0": false, "world/3/1": false, "world/shrunk:0": false,
	} {
		if got := grandchild.job.hasClosed(name); got != want {
			t.Errorf("%s is closed: got %t, want %t", name, got, want)
		}
	}
}
