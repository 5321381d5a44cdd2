//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

// holdEndpoint gives the node at address an endpoint that policy has planned, and so a decision to record.
func holdEndpoint(t *testing.T, address, policy string) {
	node, _ := listeningNode(t, core.Config{Name: "holder", Lanes: []string{"tcp"}}, anyPort)
	ep, err := node.Dial(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	planned := func(e core.EndpointSnapshot) bool { return e.Peer.Name == "holder" && e.PlannedBy == policy }
	for limit := time.Now().Add(deadline); ; time.Sleep(10 * time.Millisecond) {
		there, err := ep.Admin("").SnapshotOf(t.Context(), core.Scope{})
		if slices.ContainsFunc(there.Endpoints, planned) {
			return
		} else if err != nil || time.Now().After(limit) {
			t.Fatalf("got %+v, %v", there.Endpoints, err)
		}
	}
}

func TestRollout(t *testing.T) {
	t.Parallel()
	const token = "a token for the tests alone"
	serve := func(token string) string {
		return withEnv(t, "WASMLANE_ADMIN_TOKEN="+token).start("perf", "serve", "--listen", "127.0.0.1:0").expect(`listening on (\S+)\n`)
	}
	a, b, closed := serve(token), serve(token), serve("")
	dir := t.TempDir()
	tokenFile, recording := filepath.Join(dir, "token"), filepath.Join(dir, "a.rec")
	if err := os.WriteFile(tokenFile, []byte(token+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	sh := withEnv(t, "WASMLANE_ADMIN_TOKEN=")
	plugin := func(args ...string) *process { return sh.start(append([]string{"plugin"}, args...)...) }

	plugin("push", "stock:prefer-tcp", a).fails("WASMLANE_ADMIN_TOKEN")
	push := plugin("push", "stock:prefer-tcp", "--shadow", "--token-file", tokenFile, a+","+b, closed).fails("1 of 3 nodes failed")
	push.expect(a + ` .* in force: default \w{8}; shadow: prefer-tcp \w{8}\n` + b + ` .* shadow: .*\n` + closed + `  failed: .*AdminToken`)
	plugin("list", a).wait(0).expect(`(?s)shadow: prefer-tcp.*answers differ.*last good: built-in`)

	sh = withEnv(t, "WASMLANE_ADMIN_TOKEN="+token)
	plugin("promote", a).wait(0).expect(`in force: prefer-tcp \w{8}\n`)
	plugin("push", "stock:prefer-shm", "--canary", " 10 % ", b).wait(0).expect(`canary at 10%: prefer-shm`)
	plugin("push", "stock:prefer-shm", "--param", "a=b", b).fails("1 of 1").expect("takes no parameters")

	holdEndpoint(t, a, "prefer-tcp")
	plugin("record", a, "--duration", "50ms", "-o", recording).wait(0).expect(`decisions of perf-server`)
	plugin("replay", "stock:prefer-tcp", recording).wait(0).expect(`\n0 of [1-9]\d* answers differ`)

	plugin("rollback", a, a, b).wait(0)
	for line := range strings.Lines(plugin("list", "--json", a, b).wait(0).stdout.String()) {
		var status core.PolicyStatus
		if err := json.Unmarshal([]byte(line), &status); err != nil || status.Policy.Name != "default" || status.Rollout.Candidate != nil {
			t.Errorf("%v: %s", err, line)
		}
	}
}

func TestReplayOfACutOffFile(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../../plugins/recording/testdata/v1.rec")
	path := filepath.Join(t.TempDir(), "cut.rec")
	if err == nil {
		err = os.WriteFile(path, file[:len(file)-20], 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	start(t, "plugin", "replay", "stock:prefer-tcp", path).wait(0).
		expect(`cut off after 2 decisions\n.* select, endpoint .*\n  - shm \(near\)\n  \+ tcp/lo(?s:.*)1 of 2 answers differ`)
}

func TestBadRolloutArguments(t *testing.T) {
	t.Parallel()
	sh := withEnv(t, "WASMLANE_ADMIN_TOKEN=a token for the tests alone")
	for args, cause := range map[string]string{
		"list":                         "address",
		"list 127.0.0.1":               "1 of 1",
		"push stock:default":           "address",
		"push absent.wasm 127.0.0.1:1": "absent.wasm",
		"push stock:default --canary 0.5 127.0.0.1:1":        "0.5%",
		"push stock:default --canary 200 127.0.0.1:1":        "at most 100%",
		"push stock:default --canary 5 --shadow 127.0.0.1:1": "not both",
		"rollback --token-file absent 127.0.0.1:1":           "--token-file",
		"record 127.0.0.1:1 -o absent/a.rec":                 "make it first",
		"record 127.0.0.1:1 -o .":                            "is a folder",
		"list 127.0.0.1:1 --timeout 0":                       "more than 0",
		"rollback --token-file /dev/null 127.0.0.1:1":        "is empty",
		"record":                       "one node",
		"replay stock:default main.go": "not a recording",
	} {
		sh.start(strings.Fields("plugin " + args)...).fails(cause)
	}
}
