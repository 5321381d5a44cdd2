package group

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/launch"
)

func tryJoin(ctx context.Context, configs []Config) []error {
	return each(configs, func(c Config) error {
		g, err := Join(ctx, c)
		if err == nil {
			g.Close()
		}
		return err
	})
}

func TestRanksStartAndEndInAnyOrder(t *testing.T) {
	must(t, errors.Join(each(configs(t, 5), func(c Config) error {
		time.Sleep(time.Duration(4-c.Rank) * 20 * time.Millisecond)
		// The next job has the same name and master, and may begin while this one's store is still there.
		for range 3 {
			g, err := Join(soon(t), c)
			if err != nil {
				return err
			}
			err = checkSum(soon(t), g, 10)
			time.Sleep(time.Duration(4-c.Rank) * 5 * time.Millisecond)
			if err = errors.Join(err, g.Close()); err != nil {
				return err
			}
		}
		return nil
	})...))
}

func TestAHealthyStartLogsNothing(t *testing.T) {
	t.Parallel()
	var book logBook
	job := configs(t, 2, book.attach, onNode(t, core.Config{}), func(c *Config) { c.Logger = quiet })
	derive(t, job, func(c Config) (*Group, error) {
		if c.Rank == 0 {
			eventually(t, "a second dial by rank 1", func() bool { return job[1].Node.Snapshot().Policy.Calls > 1 })
		}
		return Join(soon(t), c)
	})
	if records := job[1].Node.Snapshot().Errors; len(records) > 0 || strings.Contains(book.String(), "dial") {
		t.Errorf("recorded %+v, and logged:\n%s", records, &book)
	}
}

func TestANodeServesOneJobAfterAnother(t *testing.T) {
	t.Parallel()
	job := configs(t, 3, onNode(t, core.Config{}))
	for _, lateness := range []time.Duration{0, 0, lingerTime + verdictTime} {
		all(t, job, func(c Config) error {
			if c.Rank == 2 {
				time.Sleep(lateness)
			}
			return tryJoin(soon(t), []Config{c})[0]
		})
	}
	eventually(t, "the jobs to leave nothing on the node", func() bool {
		s := job[0].Node.Snapshot()
		return len(s.Endpoints)+len(s.Groups) == 0
	})
}

func TestALocalJobListensOnLoopbackAlone(t *testing.T) {
	for _, g := range newWorld(t, 2) {
		listening := slices.DeleteFunc(g.Node().Snapshot().Listening, func(address string) bool { return net.ParseIP(strings.Split(address, ":")[0]) == nil })
		if len(listening) != 2-g.Rank() || slices.ContainsFunc(listening, func(address string) bool { return !strings.HasPrefix(address, "127.0.0.1:") }) {
			t.Errorf("rank %d listens on %v", g.Rank(), g.Node().Snapshot().Listening)
		}
	}
}

func TestTheStoreNeedsTheClusterKey(t *testing.T) {
	job := configs(t, 2)
	stranger := job[1]
	onNode(t, core.Config{Key: bytes.Repeat([]byte{9}, core.KeySize)})(&stranger)
	derive(t, job, func(c Config) (*Group, error) {
		if c.Rank == 1 {
			wantError(t, tryJoin(soon(t), []Config{stranger})[0], core.ErrKeyMismatch, "rank 0")
		}
		return Join(soon(t), c)
	})
}

func TestWhenOneGivesUpAllNameTheAbsent(t *testing.T) {
	job := configs(t, 5, onNode(t, core.Config{}))
	present := []Config{job[0], job[2], job[4]}
	impatient, giveUp := context.WithCancel(soon(t))
	defer giveUp()
	go func() {
		defer giveUp()
		eventually(t, "a snapshot to show who is missing", func() bool {
			groups := job[4].Node.Snapshot().Groups
			return len(groups) == 1 && slices.Equal(groups[0].WaitingFor, []int{1, 3}) && groups[0].Members[2].Address != ""
		})
	}()
	errs := each(present, func(c Config) error {
		if c.Rank == 4 {
			return tryJoin(impatient, []Config{c})[0]
		}
		return tryJoin(soon(t), []Config{c})[0]
	})
	for _, err := range errs {
		wantBlame(t, err, ErrAbsent, 1, 3)
	}
	wantError(t, errs[2], context.Canceled, "gave up")
}

func TestTwoProcessesClaimOneRank(t *testing.T) {
	t.Parallel()
	for _, twice := range []int{0, 1} {
		job := configs(t, 3)
		job[2].Rank = twice
		for _, err := range tryJoin(soon(t), job) {
			wantBlame(t, err, ErrDuplicateRank, twice)
		}
	}
}

func TestALateDuplicateLeavesTheJobAlone(t *testing.T) {
	t.Parallel()
	job := configs(t, 2)
	world := joinAll(t, job)
	wantBlame(t, tryJoin(soon(t), job[1:])[0], ErrDuplicateRank, 1)
	all(t, world, func(g *Group) error { return checkSum(soon(t), g, 1) })
}

func TestWorldSizesDiffer(t *testing.T) {
	job := configs(t, 3)
	job[1].Size = 4
	for _, err := range tryJoin(soon(t), job) {
		wantError(t, err, ErrWorldSize, "rank 1 has world size 4")
	}
}

func TestAnotherJobAtTheMasterIsNotJoined(t *testing.T) {
	t.Parallel()
	job := configs(t, 2, func(c *Config) { c.Job = "first" })
	joinAll(t, job)
	job[0].Job, job[1].Job = "second", "second"
	var book logBook
	book.attach(&job[1])
	refused := deadlineOnce(t, func() bool { return strings.Contains(book.String(), "that of job") })
	wantError(t, tryJoin(refused, job[1:])[0], ErrAbsent, `that of job "first", not "second"`)
	if err := tryJoin(soon(t), job[:1])[0]; err == nil || !strings.Contains(err.Error(), "set WASMLANE_MASTER_PORT") {
		t.Errorf("rank 0 got %v", err)
	}
}

func TestSettings(t *testing.T) {
	for _, variable := range []string{"RANK", "WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "SLURM_JOB_ID"} {
		t.Setenv(variable, "")
	}
	_, err := Join(soon(t), Config{})
	wantError(t, err, launch.ErrNoLauncher, "RANK")
	for text, c := range map[string]Config{
		"the size is -1": {Size: -1}, "the rank is 2": {Rank: 2, Size: 2}, "the size is 0": {Rank: 1},
		`the master "" is not`: {Size: 2}, `the master ":80" is not`: {Size: 2, Master: ":80"}, "a timeout is -1ns": {Size: 1, JoinTimeout: -1},
	} {
		if _, err := Join(soon(t), c); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error that says %q", err, text)
		}
	}
	t.Setenv("WASMLANE_JOIN_TIMEOUT", " 1M 30S\n")
	if c, err := (Config{Size: 1}).settle(); err != nil || c.JoinTimeout != 90*time.Second || c.CollectiveTimeout != c.JoinTimeout {
		t.Errorf("got %+v, %v", c, err)
	}
	t.Setenv("WASMLANE_COLLECTIVE_TIMEOUT", "3")
	if _, err := Join(soon(t), Config{Size: 1}); err == nil || !strings.Contains(err.Error(), `WASMLANE_COLLECTIVE_TIMEOUT: "3" is not a time`) {
		t.Errorf("got %v", err)
	}
}

// Whatever the log holds, the processes in it that are let in form one whole job.
func TestEveryProcessReadsTheLogAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rolls []*roll
		var log [][]byte
		for i := range rapid.IntRange(1, 6).Draw(t, "processes") {
			size := rapid.SampledFrom([]int{2, 2, 2, 3}).Draw(t, "size")
			c := &claim{Rank: rapid.IntRange(0, size-1).Draw(t, "rank"), Size: size, ID: fmt.Sprint(i)}
			data, _ := json.Marshal(entry{Claim: c})
			rolls, log = append(rolls, newRoll(c)), append(log, data, data)
		}
		var admitted, size int
		log = append(rapid.Permutation(log).Draw(t, "log"), []byte(`{"GaveUp":"in time"}`))
		for _, r := range rolls {
			for _, data := range log {
				r.read(data)
			}
			claims, f, _ := r.verdict()
			if !isClosed(r.decided) || (claims == nil) == (f == nil) {
				t.Fatalf("process %s has claims %v and failure %v", r.own.ID, claims, f)
			}
			if claims != nil {
				admitted, size = admitted+1, len(claims)
			}
		}
		if admitted != size {
			t.Fatalf("%d processes are in a job of %d", admitted, size)
		}
	})
}

func FuzzLog(f *testing.F) {
	f.Add([]byte(`{"Claim":{"Size":2,"ID":"me"}}` + "\n" + `{"Claim":{"Rank":1,"Size":2}}` + "\n" + `{"Failure":{"Ranks":[-1]}}`))
	f.Add([]byte(`{"Claim":{"Size":2,"ID":"me"}}` + "\n" + `{"Failure":{}}` + "\n" + `{"GaveUp":"x"}`))
	f.Fuzz(func(t *testing.T, log []byte) {
		r := newRoll(&claim{Size: 2, ID: "me"})
		for data := range bytes.Lines(log) {
			r.read(data)
		}
		if claims, _, _ := r.verdict(); slices.Contains(claims, nil) {
			t.Fatal("a complete job has a gap")
		}
	})
}

func FuzzChannel(f *testing.F) {
	f.Add([]byte("\x0a\x00\x00\x00" + `{"From":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := readChannel(bytes.NewReader(data), 2); err == nil && c.From != 0 && c.From != 1 {
			t.Fatalf("rank %d was let in", c.From)
		}
	})
}
