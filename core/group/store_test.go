package group

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/embedded"
)

func newStore(t *testing.T) *embedded.Host {
	var spare Config
	onNode(t, core.Config{})(&spare)
	return embedded.Serve(spare.Node, "127.0.0.1:1", "", 3) // It is used without its node.
}

func inStore(store Store) func(*Config) {
	return func(c *Config) { c.Store, c.Master, c.Job = store, "", "job" }
}

func TestAStoreOfOnesOwn(t *testing.T) {
	store := newStore(t)
	world := newWorld(t, 3, inStore(store))
	store.Close()
	all(t, world, func(g *Group) error { return checkSum(soon(t), g, 3) })
}

func TestAJobInASharedStoreNeedsAName(t *testing.T) {
	store := newStore(t)
	const launched = "RANK=0 WORLD_SIZE=2 MASTER_PORT=29500 "
	names := map[string]bool{}
	for _, c := range []struct {
		variables string
		config    Config
		named     bool
	}{
		{launched, Config{}, false},
		{launched + "TORCHELASTIC_RUN_ID=none", Config{}, false},
		{"SLURM_PROCID=0 SLURM_NTASKS=2", Config{}, false},
		{"", Config{Size: 2}, false},
		{launched, Config{Job: "a"}, true},
		{launched, Config{Master: "a:1"}, true},
		{launched, Config{Master: "b:1"}, true},
		{launched + "MASTER_ADDR=head", Config{}, true},
		{launched + "WASMLANE_JOB_ID=a", Config{}, true},
		{launched + "TORCHELASTIC_RUN_ID=a", Config{}, true},
		{"SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_JOB_ID=7", Config{}, true},
		{"", Config{Size: 2, Master: "a:1"}, true},
		{"WASMLANE_JOB_ID=b", Config{Size: 2}, true},
	} {
		t.Run(c.variables, func(t *testing.T) {
			for assignment := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			c.config.Store = store
			switch settled, err := c.config.settle(); {
			case !c.named && (err == nil || !strings.Contains(err.Error(), "set Config.Job or WASMLANE_JOB_ID")):
				t.Errorf("got job %q and %v, want a refusal", settled.Job, err)
			case c.named && (err != nil || settled.Job == "" || names[settled.Job]):
				t.Errorf("got job %q and %v, want a name of its own", settled.Job, err)
			default:
				names[settled.Job] = true
			}
		})
	}
}

// A hauntedStore begins with a claim that expired before the other ranks came.
type hauntedStore struct {
	Store
	expired claim
}

func (s *hauntedStore) Watch(ctx context.Context, job string, each func([]byte)) error {
	data, _ := json.Marshal(entry{Claim: &s.expired})
	each(data)
	return s.Store.Watch(ctx, job, each)
}

func TestAConflictThatOneRankSeesFailsAll(t *testing.T) {
	job := configs(t, 4, inStore(newStore(t)))
	job[0].Store = &hauntedStore{job[0].Store, claim{Rank: 1, Size: 4, ID: "crashed"}}
	for _, err := range append(tryJoin(soon(t), job[:2]), tryJoin(soon(t), job[2:3])...) {
		wantBlame(t, err, ErrDuplicateRank, 1)
	}
}
