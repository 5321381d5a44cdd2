package main

import (
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

const rankVariable = "TRAINING_TEST_RANK"

func TestMain(m *testing.M) {
	if os.Getenv(rankVariable) != "" {
		main()
		return
	}
	m.Run()
}

// trainAlone uses no group.
func trainAlone() (weights vector) {
	all := make([]sample, samples)
	for i := range all {
		all[i] = newSample(i)
	}
	for range steps {
		weights.descend(weights.gradient(all))
	}
	return weights
}

// runJob returns what each rank's process printed.
func runJob(t *testing.T, size int) []string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	outputs := make([]string, size)
	ranks, ctx := errgroup.WithContext(t.Context())
	for rank := range size {
		ranks.Go(func() error {
			cmd := exec.CommandContext(ctx, os.Args[0])
			cmd.Env = append(os.Environ(), rankVariable+"=1", "WASMLANE_KEY="+strings.Repeat("5a", 32), fmt.Sprint("RANK=", rank),
				fmt.Sprint("WORLD_SIZE=", size), "MASTER_ADDR=127.0.0.1", fmt.Sprint("MASTER_PORT=", free.Addr().(*net.TCPAddr).Port))
			cmd.Stderr = os.Stderr
			out, err := cmd.Output()
			outputs[rank] = string(out)
			return err
		})
	}
	if err := ranks.Wait(); err != nil {
		t.Fatal(err)
	}
	return outputs
}

func near(a, b vector, tolerance float64) bool {
	for j := range a {
		if !(math.Abs(a[j]-b[j]) <= tolerance) {
			return false
		}
	}
	return true
}

func TestRanksMatchOneProcess(t *testing.T) {
	want := trainAlone()
	if !near(want, truth, 0.15) {
		t.Fatalf("one process learned %v, far from %v", want, truth)
	}
	for _, size := range []int{1, 3, 4} {
		outputs := runJob(t, size)
		var got vector
		if _, err := fmt.Sscanf(outputs[0], "[%g %g %g %g]", &got[0], &got[1], &got[2], &got[3]); err != nil || !near(got, want, 1e-12) {
			t.Errorf("%d ranks learned %s; want %v", size, outputs[0], want)
		}
		for rank, output := range outputs {
			if output != outputs[0] {
				t.Errorf("rank %d of %d has %s; rank 0 has %s", rank, size, output, outputs[0])
			}
		}
	}
}
