//go:build linux

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/sdk"
)

func TestInfoForetellsThePlan(t *testing.T) {
	t.Parallel()
	withEnv(t, "WASMLANE_MAX_REPLAY=2m").start("info").wait(0).expect(`(?s)\n  shm +200ns.*Plan for a peer on this host\n  shm, .*up to 64 KiB +eager.*WASMLANE_MAX_REPLAY +2MiB +variable`)
	foretold := func(args ...string) sdk.Plan {
		var info struct{ Plans []struct{ Plan sdk.Plan } }
		if p := start(t, append(args, "--json")...).wait(0); json.Unmarshal([]byte(p.stdout.String()), &info) != nil {
			p.fatal("it is not JSON")
		}
		return info.Plans[0].Plan
	}
	node, address := listeningNode(t, core.Config{}, anyPort)
	ep, err := node.Dial(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	want, _ := json.Marshal(foretold("info"))
	for limit := time.Now().Add(deadline); ; time.Sleep(time.Millisecond) {
		if got, _ := json.Marshal(ep.Snapshot().Plan); slices.Equal(got, want) {
			break
		} else if time.Now().After(limit) {
			t.Fatalf("the plan is %s, and info said %s", got, want)
		}
	}
	if plan := foretold("info", "--policy", "stock:prefer-tcp"); plan.Ordered != "tcp/lo" {
		t.Errorf("prefer-tcp would plan %+v", plan)
	}
	withEnv(t, "WASMLANE_LANES=shm").start("info").wait(0).expect(`(?s)tcp +this node's settings do not allow tcp.*another host\n  none`)
}

func TestStatusShowsANodeAsText(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b[2J\u009b\u202e\r\n"
	node, address := listeningNode(t, core.Config{Name: "store" + hostile, Labels: map[string]string{hostile: hostile}}, anyPort)
	node.ShowGroup(func() core.GroupSnapshot {
		return core.GroupSnapshot{
			Name: "world" + hostile, Members: []core.GroupMember{{}, {Address: "node7:1" + hostile}},
			Collective: "barrier" + hostile, Since: time.Now().Add(-time.Hour), WaitingFor: []int{1, 9, -1},
		}
	})
	for range 11 {
		if _, err := node.Dial(t.Context(), address); err != nil {
			t.Fatal(err)
		}
	}
	_, foreign := listeningNode(t, core.Config{Key: make([]byte, core.KeySize)}, anyPort)
	if _, err := node.Dial(t.Context(), foreign); !errors.Is(err, core.ErrKeyMismatch) {
		t.Fatal(err)
	}
	for _, c := range []struct{ args, want string }{
		{"status", `(?s)^store.*kinds of error.*world.* 0 of 2 .*barrier.* for (1h0m|59m)\d+s, waiting for rank 1 \(node7:1.*` +
			`keys differ.*policy: not retried.*cure: Give both.*Endpoints \(20 of 2\d; --all`},
		{"status --all", `(?s)Endpoints\n.*this command.*Budgets.*Settings.*Key +WASMLANE_KEY +set +variable`},
		{"status --endpoint 1", `(?s)Endpoint 1 to store.*Plan\n.*eager.*Lanes.*tcp/lo +up.*Timeline\n.*built-in +- +(tcp/lo|shm)`},
		{"status --json", `^\{"time":.*"groups":\[\{"name":"world\\u001b\[2J\\u009b.*\}\n$`},
		{"doctor", `store.* answers`},
		{"plugin list --json", `"node":"store`},
	} {
		p := start(t, append(strings.Fields(c.args), " "+address+"\n", "--timeout", deadline.String())...).wait(0)
		if p.expect(c.want); strings.ContainsAny(p.stdout.String(), "\x1b\u009b\u202e\r") {
			p.fatal("a peer's control characters got through")
		}
	}
	start(t, "status", address, "--endpoint", "999", "--timeout", deadline.String()).fails("no endpoint 999")
	start(t, "status", foreign, "--watch").fails("Give both nodes the same key")
}

func TestStatusWatchOutlastsARestart(t *testing.T) {
	t.Parallel()
	// No other test uses this host, so the port stays free between the two nodes.
	node, address := listeningNode(t, core.Config{Name: "first"}, "127.0.0.77:0")
	watch := []string{"status", address, "--watch", "--interval", "100ms", "--timeout", "1s"}
	text, lines := start(t, watch...), start(t, append(watch, "--json")...)
	text.expect(`(?s)first on .*Messages: sent \d+ \(\d+/s\)`)
	lines.expect(`"name":"first"`)
	node.Close()
	text.expect(`does not answer: .*Nothing listens`)
	lines.expect(`\{"time":"[^"]+","error":".*refused"\}\n`)
	listeningNode(t, core.Config{Name: "second"}, address)
	text.expect(`second on `)
	lines.expect(`"name":"second"`)
	for _, p := range []*process{text, lines} {
		p.signal(p.cmd.Process.Pid, syscall.SIGINT)
		p.wait(0)
	}
}

// selfSigned returns the settings of a node that trusts only its own certificate, and the flags that say the same.
func selfSigned(t *testing.T) (*tls.Config, []string) {
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"store"}}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	if err = errors.Join(keyErr, certErr, err); err != nil {
		t.Fatal(err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	writeFile(t, certFile, string(certificate))
	writeFile(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(certificate)
	return config, []string{"--tls-cert", certFile, "--tls-key", keyFile, "--tls-ca", certFile}
}

func TestCommandsReachANodeUnderTLS(t *testing.T) {
	t.Parallel()
	const token = "a token for the tests alone"
	config, trusted := selfSigned(t)
	_, untrusted := selfSigned(t)
	_, address := listeningNode(t, core.Config{Name: "store", TLS: config, AdminToken: token}, anyPort)
	run := func(command string, more ...string) *process {
		return withEnv(t, "WASMLANE_ADMIN_TOKEN="+token).start(slices.Concat(strings.Fields(command), []string{address}, more)...)
	}
	recording := filepath.Join(t.TempDir(), "recording")
	for _, command := range []string{
		"status --timeout 2m", "status --timeout 2m --tls-server-name store", "doctor --timeout 2m",
		"plugin list", "plugin push stock:prefer-tcp", "plugin record --duration 0 -o " + recording,
	} {
		run(command, trusted...).wait(0).expect("store")
	}
	run("status").fails("Config.TLS takes a certificate")
	run("status", untrusted...).fails("signed by a CA that the other trusts")
	run("status --tls-server-name other", trusted...).fails("not other")
	run("status", trusted[:4]...).fails("give all three")
	run("status", append(trusted[:5:5], trusted[3])...).fails("holds no PEM certificate")
	run("status", append(untrusted[:2:2], trusted[2:]...)...).fails("does not match")
}

func TestBadInspectionArguments(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"info extra":                         "extra",
		"info --policy absent.wasm":          "absent.wasm",
		"info --param a=b":                   "--policy",
		"status":                             "one node",
		"status 127.0.0.1:1,127.0.0.1:2":     "one node",
		"status 127.0.0.1 --watch":           "a host and a port",
		"status 127.0.0.1:1 --interval 1ms":  "at least 100ms",
		"status 127.0.0.1:1 --endpoint none": "--endpoint",
		"doctor 127.0.0.1:1 127.0.0.1:2":     "one node",
		"doctor --timeout 0":                 "more than 0",
	} {
		start(t, strings.Fields(args)...).fails(cause)
	}
}
