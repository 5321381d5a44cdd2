package recording_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/abi"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

var began = time.Unix(1_800_000_000, 0)

func sample(limit int) (file []byte, added int) {
	endpoint, plan := situation.Local(situation.TCP("lo"), situation.SHM()), recording.Answer{Plan: sdk.Plan{Ordered: "shm", Reason: "near"}}
	w := recording.NewWriter("store-1", began, limit)
	for i, d := range []recording.Decision{
		{Question: recording.Question{Select: &endpoint}, Answer: plan},
		{Question: recording.Question{Reconfigure: new(situation.Tick(endpoint, plan.Plan))}, Answer: plan},
		{
			Question: recording.Question{Retry: new(situation.Failure(sdk.TargetLane, sdk.Temporary, 3))},
			Answer:   recording.Answer{Retry: sdk.RetryDecision{Action: sdk.Retry, After: 8 * time.Millisecond}},
		},
	} {
		if d.Time, d.By = began.Add(time.Duration(i)*time.Second), "default"; w.Add(&d) {
			added++
		}
	}
	return w.Finish(), added
}

func read(t *testing.T, file []byte) *recording.Recording {
	t.Helper()
	r, err := recording.Read(file)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// The file in testdata was written by version 1, and is never made anew.
func TestReadsWhatIsAndWasWritten(t *testing.T) {
	old, err := os.ReadFile("testdata/v1.rec")
	if err != nil {
		t.Fatal(err)
	}
	fresh, _ := sample(recording.MaxSize)
	for _, file := range [][]byte{old, fresh} {
		r := read(t, file)
		d := slices.Collect(r.Decisions())
		if r.Node != "store-1" || !r.Began.Equal(began) || r.Count != 3 || len(d) != 3 || r.Full || r.Damage != "" {
			t.Fatalf("%+v", r)
		}
		got := fmt.Sprintln(d[0].Select.Lanes[0].Name, d[0].Answer.Plan.Reason, d[1].Reconfigure.Plan.Ordered, d[1].By,
			d[2].Retry.Attempt, d[2].Answer.Retry.After, d[2].Time.Sub(began))
		if want := "tcp/lo near shm default 3 8ms 2s\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCutOffFileGivesWhatItHas(t *testing.T) {
	file, _ := sample(recording.MaxSize)
	var counts []int
	for n := range len(file) {
		if r, err := recording.Read(file[:n]); err == nil {
			if counts = append(counts, r.Count); !strings.Contains(r.Damage, "cut off") || len(slices.Collect(r.Decisions())) != r.Count {
				t.Fatalf("at %d bytes: %+v", n, r)
			}
		}
	}
	if counts = slices.Compact(counts); !slices.Equal(counts, []int{0, 1, 2, 3}) {
		t.Errorf("the prefixes gave %v decisions", counts)
	}
}

func TestSizeLimit(t *testing.T) {
	whole, _ := sample(recording.MaxSize)
	for limit := 64; limit <= len(whole); limit++ {
		file, added := sample(limit)
		if r := read(t, file); len(file) > limit || r.Count != added || r.Full != (limit < len(whole)) || r.Damage != "" {
			t.Fatalf("%d bytes for a limit of %d: %+v", len(file), limit, r)
		}
	}
}

func TestLaterReleasesAndStrangers(t *testing.T) {
	file, _ := sample(recording.MaxSize)
	const endSize = 6
	before := func(entry ...byte) []byte { return slices.Insert(slices.Clone(file), len(file)-endSize, entry...) }
	if r := read(t, before(3, 0, 0, 0, 200, 1, 2)); r.Count != 3 || r.Skipped != 1 || r.Damage != "" {
		t.Errorf("with an entry of a new kind: %+v", r)
	}
	if r := read(t, before(1, 0, 0, 0, byte(abi.Select))); r.Count != 3 || !strings.Contains(r.Damage, "damaged") {
		t.Errorf("with an endpoint that has no lane: %+v", r)
	}
	binary.LittleEndian.PutUint32(file[8:], 2)
	for cause, file := range map[string][]byte{"version 2": file, "not a recording": []byte("hello")} {
		if _, err := recording.Read(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzRead(f *testing.F) {
	file, _ := sample(recording.MaxSize)
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := recording.Read(file)
		if err != nil {
			return
		}
		w := recording.NewWriter(r.Node, r.Began, recording.MaxSize)
		for d := range r.Decisions() {
			w.Add(d)
		}
		if again := read(t, w.Finish()); again.Count != r.Count || again.Damage != "" {
			t.Fatalf("%d decisions were written back as %+v", r.Count, again)
		}
	})
}
