package core

import (
	"context"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/plugins"
	"github.com/wasmlane/wasmlane/plugins/recording"
)

const testToken = "a token for the tests alone"

// manage takes the peer, which must have testToken, through every stage of a rollout.
func manage(t *testing.T, e *Endpoint) {
	admin := e.Admin(testToken + "\n")
	s, err := admin.LoadPolicy(soon(t), steerableWasm(t), steering("tcp", ""), AsCanary(100))
	if must(t, err); s.Policy.Name != "built-in" || s.Rollout.Candidate.Canary != 100 || s.Rollout.Candidate.Policy.Params["lane"] != "tcp" {
		t.Fatalf("%+v", s)
	}
	s, err = admin.PromotePolicy(soon(t))
	if must(t, err); s.Policy.Name != "steerable" || !strings.HasPrefix(s.Policy.Source, "a push by client") {
		t.Fatalf("%+v", s)
	}
	file, err := e.Admin("").RecordPolicy(soon(t), 0, 1<<20)
	must(t, err)
	r, err := recording.Read(file)
	if must(t, err); r.Count == 0 {
		t.Fatal("the recording lacks this endpoint")
	}
	_, err = admin.LoadPolicy(soon(t), []byte("text"))
	wantError(t, err, "refused")
	_, err = admin.RollBackPolicy(soon(t))
	must(t, err)
	s, err = e.Admin("").Status(soon(t))
	if must(t, err); s.Policy.Name != "built-in" || len(s.Rollout.History) != 4 {
		t.Fatalf("%+v", s)
	}
}

func TestAdminManagesAPeer(t *testing.T) {
	t.Parallel()
	var log logBook
	p := connect(t, Config{}, Config{AdminToken: " " + testToken, Logger: log.logger()})
	manage(t, p.out)
	wantOutcomes(t, p.server, plugins.Canary, plugins.Promoted, plugins.Refused, plugins.RolledBack)
	snapshot, err := json.Marshal(p.server.Snapshot())
	must(t, err)
	if log.count("a peer changed the policy") != 3 || strings.Contains(log.String()+string(snapshot), testToken) {
		t.Errorf("log:\n%s\nsnapshot:\n%s", &log, snapshot)
	}
	_, err = p.out.Admin(testToken).LoadPolicy(soon(t), make([]byte, plugins.MaxModule+1))
	wantError(t, err, "a policy", ErrTooLarge)
	for request, cause := range map[string]string{"{": "malformed", `{"token":"` + testToken + `"}`: "no module"} {
		_, err = p.out.Call(soon(t), loadMethod, []byte(request))
		wantError(t, err, cause)
	}
}

func TestChangesNeedTheAdminToken(t *testing.T) {
	t.Setenv("WASMLANE_ADMIN_TOKEN", testToken) // The library never takes it from there.
	for cause, c := range map[string]struct {
		node   string
		tokens []string
	}{
		"no Config.AdminToken": {"", []string{"", testToken}},
		"not this node's":      {testToken, []string{"", testToken[1:], testToken + "x", strings.ToUpper(testToken)}},
	} {
		p := connect(t, Config{}, Config{AdminToken: c.node})
		for _, token := range c.tokens {
			admin := p.out.Admin(token)
			_, loadErr := admin.LoadPolicy(soon(t), []byte("text"))
			_, promoteErr := admin.PromotePolicy(soon(t))
			_, rollBackErr := admin.RollBackPolicy(soon(t))
			for _, err := range []error{loadErr, promoteErr, rollBackErr} {
				wantError(t, err, cause, fs.ErrPermission)
			}
		}
		if wantOutcomes(t, p.server); recorded(p.server, cause) == 0 {
			t.Error("the node did not report the attempts")
		}
	}
	_, err := Open(Config{Key: testKey, AdminToken: "hunter2"})
	if wantError(t, err, "shorter than 16"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestReservedMethodsCannotBeTaken(t *testing.T) {
	t.Parallel()
	defer func() {
		if problem, _ := recover().(string); !strings.Contains(problem, "reserved") {
			t.Errorf("panic: %q", problem)
		}
	}()
	openNode(t, Config{}).HandleCall(loadMethod, func(context.Context, Call) ([]byte, error) { return nil, nil })
}
