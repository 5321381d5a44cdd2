package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEndpointMovesToSharedMemoryOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	oneEndpoint := Config{Limits: Limits{SharedMemory: nodeBudget(pairOn(t, "shm").server, "shared memory").Used}}
	for side, configs := range map[string][2]Config{"client": {oneEndpoint, {}}, "server": {{}, oneEndpoint}} {
		t.Run(side, func(t *testing.T) {
			t.Parallel()
			var book logBook
			configs[0].Logger = book.logger()
			p := connect(t, configs[0], configs[1])
			awaitOrdered(t, p.out, "shm")
			second := dial(t, p.client, p.out.address)
			awaitRejection(t, second, "shm", "Limits.SharedMemory")
			wantTraffic(t, second, p.server)
			if b := nodeBudget(map[string]*Node{"client": p.client, "server": p.server}[side], "shared memory"); b.Used == 0 || b.Used > b.Limit {
				t.Errorf("%+v", b)
			}

			must(t, p.out.Close())
			awaitOrdered(t, second, "shm")
			awaitOrdered(t, p.server.Endpoints()[0], "shm")
			wantTraffic(t, second, p.server)
			eventually(t, "the log to tell of the recovery", func() bool { return book.count("lane recovered") == 1 })
			must(t, second.Close())
			eventually(t, "the memory to be given back", func() bool {
				return nodeBudget(p.client, "shared memory").Used+nodeBudget(p.server, "shared memory").Used == 0
			})
		})
	}
}

func TestRunningOutOfDescriptorsEndsByItself(t *testing.T) {
	t.Parallel()
	// Each further descriptor takes a new endpoint one step further before it is stuck.
	for spare := range 4 {
		t.Run(fmt.Sprint(spare, " spare"), func(t *testing.T) {
			t.Parallel()
			server, n, ctx := startSubject(t), openNode(t, Config{}), soon(t)
			earlier := dial(t, n, server.greeting)
			server.awaitOrdered("shm")
			server.ask(fmt.Sprint("hoard-descriptors ", spare))
			var later *Endpoint
			dialling := inBackground(func() (err error) {
				later, err = n.Dial(ctx, server.greeting)
				return err
			})
			eventually(t, "the server to say what it lacks", func() bool {
				return slices.ContainsFunc(server.checkup().Snapshot.Errors, func(r ErrorRecord) bool { return strings.Contains(r.Text, "too many open files") })
			})
			server.settle(startFlood(ctx, earlier, 3, 24).stop(t))

			server.ask("hoard-descriptors -1")
			must(t, receive(t, dialling))
			eventually(t, "the new endpoint to move to shm", func() bool { return later.Snapshot().Plan.Ordered == "shm" || later.Err() != nil })
			wantEveryPath(t, later)
			wantEveryPath(t, earlier)
		})
	}
}
