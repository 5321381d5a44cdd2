//go:build linux

package main

import (
	"encoding/json"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

// Once traffic has moved, a whole second passes with none on the other lane.
const (
	onlyOnTCP = `traffic +tcp +[1-9].*shm +0 MiB/s`
	onlyOnSHM = `traffic +tcp +0 MiB/s +shm +[1-9]`
)

// counts decodes the last line, which must have every stable field.
func (p *process) counts() map[string]int {
	p.t.Helper()
	out := strings.TrimSuffix(p.stdout.String(), "\n")
	var counts map[string]int
	if err := json.Unmarshal([]byte(out[strings.LastIndex(out, "\n")+1:]), &counts); err != nil {
		p.fatal(err.Error())
	}
	for _, name := range []string{"sent", "received", "lost", "duplicated", "reordered", "swaps", "lane_changes"} {
		if _, ok := counts[name]; !ok {
			p.fatal("the summary lacks " + name)
		}
	}
	return counts
}

// endsClean waits for success with every message accounted for.
func (p *process) endsClean() map[string]int {
	p.t.Helper()
	c := p.wait(0).counts()
	if c["sent"] == 0 || c["received"] != c["sent"] || c["lost"]+c["duplicated"]+c["reordered"]+c["corrupted"] != 0 {
		p.fatal("the counts are not clean")
	}
	if regexp.MustCompile(`[1-9]\d* bad`).MatchString(p.stdout.String()) {
		p.fatal("a fault was shown on the way")
	}
	if strings.ContainsAny(p.stdout.String(), "\x1b\r") {
		p.fatal("piped output holds terminal codes")
	}
	return c
}

func TestDemoSwapsPolicies(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--duration", "0", "--json")
	url := p.expect(`Dashboard: (http://127\.0\.0\.1:\S+)\n`)
	jar, _ := cookiejar.New(nil)
	response, err := (&http.Client{Jar: jar}).Get(url)
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("the dashboard answered %s", response.Status)
	}
	p.expect(onlyOnTCP)
	p.expect(onlyOnSHM)
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	if c := p.endsClean(); c["swaps"] < 2 || c["lane_changes"] < 1 {
		p.fatal("the swaps and lane changes were not counted")
	}
}

func TestDemoRecoversFromItsFault(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--duration", "0", "--json")
	url := p.expect(`Dashboard: (\S+)\n`)
	for _, step := range []string{`fault +cutting`, `lane +tcp\S* is down`, `lane +tcp\S* is up`, `plan +tcp`} {
		p.expect(step)
	}
	p.awaitPage(url, "api/errors", `"lane":"tcp[^}]*"recovered":true,"retry":"[^"]`)
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	p.endsClean()
}

func TestDemoWatchesAPolicy(t *testing.T) {
	t.Parallel()
	path := writePolicy(t, filepath.Join(t.TempDir(), "policy.wasm"), stock.PreferTCP)
	p := start(t, "demo", "--duration", "0", "--json", "--policy", path)
	p.expect(`policy .*prefer-tcp`)
	p.expect(onlyOnTCP)

	if err := os.WriteFile(path, []byte("no module"), 0o600); err != nil {
		t.Fatal(err)
	}
	p.expect(`level=(WARN|ERROR).*policy`)
	p.expect(onlyOnTCP)

	writePolicy(t, path, stock.PreferSHM)
	p.expect(onlyOnSHM)
	// Ctrl-C goes to the whole process group.
	p.signal(-p.cmd.Process.Pid, syscall.SIGINT)
	if p.endsClean()["swaps"] != 2 {
		p.fatal("want the two good files counted as swaps")
	}
}

func TestDemoTakesAStockPolicy(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--duration", "0", "--json", "--policy", " Stock:Prefer-TCP")
	p.expect(`policy .*prefer-tcp.*\n`)
	p.expect(onlyOnTCP)
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	if p.endsClean()["swaps"] != 1 {
		p.fatal("want the one policy")
	}
}

func TestDemoEndsByItself(t *testing.T) {
	t.Parallel()
	start(t, "demo", "--duration", "2s").wait(0).expect(`Sent [1-9].*\n0 lost, 0 duplicated, 0 reordered, 0 corrupted`)
}

func TestDemoReportsAKilledReceiver(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--duration", "0", "--json")
	receiver, err := strconv.Atoi(p.expect(`process (\d+),`))
	if err != nil {
		t.Fatal(err)
	}
	p.expect(`traffic`)
	p.signal(receiver, syscall.SIGSTOP)
	time.Sleep(time.Second) // What is sent now can never be confirmed.
	p.signal(receiver, syscall.SIGKILL)
	if c := p.fails("demo-receiver").counts(); c["lost"] <= 0 || c["lost"] != c["sent"]-c["received"] {
		p.fatal("what was not confirmed must count as lost")
	}
}

func TestDemoLeavesNoReceiver(t *testing.T) {
	t.Parallel()
	p := start(t, "demo", "--duration", "0")
	p.expect(`Dashboard`)
	p.signal(p.cmd.Process.Pid, syscall.SIGKILL)
	p.wait(-1)
}
