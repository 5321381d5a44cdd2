//go:build linux

package main

import (
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/core"
)

// listeningNode returns a node in this process, and its address.
func listeningNode(t *testing.T, config core.Config, address string) (*core.Node, string) {
	t.Helper()
	config.Logger = slog.New(slog.DiscardHandler)
	node, err := core.Open(config)
	if err == nil {
		t.Cleanup(func() { node.Close() })
		address, err = node.Listen(address)
	}
	if err != nil {
		t.Fatal(err)
	}
	return node, address
}

const anyPort = "127.0.0.1:0"

// deadEnds returns an address that never answers and one that refuses. No other test can take either.
func deadEnds(t *testing.T) (silent, refusing string) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	// Nothing listens on a connection's own port.
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return listener.Addr().String(), conn.LocalAddr().String()
}

// wantDiagnosis runs a script that ends in `wasmlane doctor --json`. Each pattern must match one
// "VERDICT CHECK: DETAIL => CURE", and only a check that a pattern expects to fail may fail.
func wantDiagnosis(t *testing.T, script string, patterns ...string) {
	t.Helper()
	cmd := withEnv(t, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH")).command("sh", "-ec", script)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, exit := cmd.Output()
	var report struct {
		OK     bool
		Checks []struct{ Check, Verdict, Detail, Cure string }
	}
	if err := json.Unmarshal(output, &report); err != nil {
		t.Fatalf("%s: %v, %v\n%s%s", script, exit, err, output, &stderr)
	}
	var lines string
	for _, c := range report.Checks {
		lines += c.Verdict + " " + c.Check + ": " + c.Detail + " => " + c.Cure + "\n"
	}
	failures := 0
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(lines) {
			t.Errorf("%s: no line matches %q in:\n%s", script, pattern, lines)
		}
		if strings.HasPrefix(pattern, "fail") {
			failures++
		}
	}
	if strings.Count("\n"+lines, "\nfail") != failures || report.OK != (failures == 0) || report.OK != (exit == nil) {
		t.Errorf("%s: ok is %v and the exit %v, want %d failures in:\n%s", script, report.OK, exit, failures, lines)
	}
}

func TestDoctorOnThisMachine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inDir := "DIR='" + dir + "';"
	const doctor = " wasmlane doctor --json --timeout 2m"
	wantDiagnosis(t, doctor, "ok key: from WASMLANE_KEY", "ok lane shm", "ok data on shm: 1.0 MiB", "ok lane tcp/lo", "ok data on tcp", "note ptrace: no lane uses it")
	wantDiagnosis(t, "WASMLANE_LANES=' TCP'"+doctor, "ok settings: WASMLANE_LANES=tcp", "note lane shm: .*do not allow", "ok data on tcp")
	wantDiagnosis(t, "WASMLANE_MAX_MESSAGE=64k"+doctor, "ok data on shm: 64 KiB")
	wantDiagnosis(t, "WASMLANE_LANE=tcp"+doctor, "fail settings: .*nearest is WASMLANE_LANES => Correct")
	wantDiagnosis(t, "WASMLANE_LANES=tcp,verbs"+doctor, "fail settings: .*built without verbs.* => .*-tags verbs")
	wantDiagnosis(t, "WASMLANE_KEY=abc"+doctor, "fail key: .* => .*wasmlane keygen", "ok data on shm")
	wantDiagnosis(t, "WASMLANE_MAX_SHM=1k"+doctor, "fail lane shm: .* => Raise WASMLANE_MAX_SHM", "ok data on tcp")
	wantDiagnosis(t, inDir+`WASMLANE_SOCKET_DIR="$DIR/absent"`+doctor, "fail lane shm: .*no such file.* => Set WASMLANE_SOCKET_DIR", "ok data on tcp")
	wantDiagnosis(t, "ulimit -f 1;"+doctor, "fail lane shm: .*file too large => .*ulimit -f", "ok data on tcp")
	wantDiagnosis(t, "GOMAXPROCS=1"+doctor, "warn cpu: .*sleep instead of spinning.* => .")

	wantDiagnosis(t, inDir+`WASMLANE_SOCKET_DIR="$DIR"`+doctor, "ok data on shm")
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v, %v", left, err)
	}
	keyFile := inDir + `export WASMLANE_KEY= XDG_CONFIG_HOME="$DIR";`
	wantDiagnosis(t, keyFile+doctor, "ok key: from .*/wasmlane/key")
	wantDiagnosis(t, keyFile+`chmod 644 "$DIR/wasmlane/key";`+doctor, "fail key: .*other users.* => .*chmod 600")
	start(t, "doctor", "--timeout", "2m").wait(0).expect(`\nok +data on shm +1.0 MiB went there and back intact\n`)
}

func TestDoctorToAPeer(t *testing.T) {
	t.Parallel()
	const doctor, briefly = "wasmlane doctor --json --timeout 2m ", "--timeout 3s "
	serve := func(config core.Config) string {
		_, address := listeningNode(t, config, anyPort)
		return address
	}
	wantDiagnosis(t, doctor+serve(core.Config{Name: "store"}), "ok peer: store answers", "ok data on shm", "ok data on tcp", `\w+ peer's cpu`)
	wantDiagnosis(t, doctor+serve(core.Config{Lanes: []string{"tcp"}}), "note lane shm: .*do not allow", "ok data on tcp")
	wantDiagnosis(t, doctor+serve(core.Config{Key: make([]byte, core.KeySize)}), "fail peer: .*keys differ.* => Give both nodes the same key")
	wantDiagnosis(t, doctor+serve(core.Config{SocketDir: t.TempDir()}), "fail lane shm: .* => .*WASMLANE_SOCKET_DIR", "ok data on tcp")
	wantDiagnosis(t, doctor+"127.0.0.1", "fail peer: .*bad address.* => Give a host and a port")

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wantDiagnosis(t, doctor+web.Listener.Addr().String(), "fail peer: .*not a Wasmlane node.* => Something else")

	silent, refusing := deadEnds(t)
	wantDiagnosis(t, doctor+briefly+silent, "fail peer: .*before the peer answered => Nothing answers")
	wantDiagnosis(t, doctor+briefly+refusing, "fail peer: .*connection refused => Nothing listens")
	start(t, "doctor", "127.0.0.1").fails("1 of").expect(`\nfail +peer .*\n +cure: Give a host`)
}
