package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/core"
)

// faults counts what the conductor did. moves counts the lane changes that its swaps made.
type faults struct{ kills, cuts, swaps, moves int }

// A record prints the laps as they end, and judges the run.
type record struct {
	readings []usage
	// latest holds the survivors' reports, the server's first.
	latest []report
}

func printRow(label string, reading usage) {
	fmt.Printf("%-10s", label)
	for _, value := range reading {
		fmt.Printf("%14d", value)
	}
}

func (r *record) add(reading usage, reports []report, done faults) (err error) {
	if r.latest == nil {
		r.latest = make([]report, len(reports))
		fmt.Printf("%-10s", "server")
		for _, gauge := range gauges {
			fmt.Printf("%14s", gauge.name)
		}
		fmt.Printf("%8s%8s%8s\n", "kills", "cuts", "swaps")
	}
	r.readings = append(r.readings, reading)
	printRow(fmt.Sprint("lap ", len(r.readings)), reading)
	fmt.Printf("%8d%8d%8d\n", done.kills, done.cuts, done.swaps)
	for i, now := range reports {
		for w := range workloadCount {
			if now.Operations[w] == r.latest[i].Operations[w] {
				err = errors.Join(err, fmt.Errorf("%s finished no %v in a whole lap", now.Node.Node.Name, w))
			}
		}
	}
	r.latest = reports
	return err
}

func (r *record) conclude(done faults) error {
	// The first lap warms up.
	early, late := median(r.readings[1:4]), median(r.readings[len(r.readings)-3:])
	printRow("laps 2-4", early)
	fmt.Println()
	printRow("last 3", late)
	fmt.Printf("\n\n%d kills, %d cuts, and %d swaps that changed %d lanes\n", done.kills, done.cuts, done.swaps, done.moves)
	err := checkFlat(early, late)
	if min(done.kills, done.cuts, done.swaps, done.moves) == 0 {
		err = errors.Join(err, errors.New("one kind of fault never happened"))
	}

	var operations [workloadCount]uint64
	var bytes uint64
	for i, survivor := range r.latest {
		bytes += survivor.Bytes
		for w, count := range survivor.Operations {
			operations[w] += count
		}
		if i > 0 {
			err = errors.Join(err, checkLanes(clientKinds[i-1], survivor))
		}
	}
	fmt.Print("confirmed:")
	for w := range workloadCount {
		fmt.Printf(" %v %d,", w, operations[w])
	}
	fmt.Printf(" with %s checked\n", humanize.IBytes(bytes))
	if err == nil {
		fmt.Println("passed: nothing was lost, doubled, reordered, changed or stuck, and the server stayed flat")
	}
	return err
}

// checkLanes makes sure that a surviving client used the lanes of its kind, and felt the cuts.
func checkLanes(kind role, client report) error {
	var shm, tcp, failures uint64
	var encrypted bool
	for _, ep := range client.Node.Endpoints {
		for _, lane := range ep.Lanes {
			switch {
			case !ep.Dialled: // It is the conductor's.
			case lane.Kind == "shm":
				shm += lane.BytesSent + lane.BytesReceived
			case lane.Kind == "tcp":
				tcp += lane.BytesSent + lane.BytesReceived
				failures += lane.Failures
				encrypted = lane.Encrypted
			}
		}
	}
	fmt.Printf("client on %s: %s on shm, %s on tcp, %d lane failures\n", kind.Name, humanize.IBytes(shm), humanize.IBytes(tcp), failures)
	switch {
	case failures == 0:
		return fmt.Errorf("the client on %s never felt a cut", kind.Name)
	case tcp < maxSize, (shm >= maxSize) != (kind.Lanes == nil), encrypted != (kind.Encryption == core.EncryptAlways):
		return fmt.Errorf("the client on %s did not use just those lanes", kind.Name)
	}
	return nil
}
