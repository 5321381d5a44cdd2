//go:build linux

package main

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// awaitPage asks for a path of the dashboard at url until the answer matches pattern.
func (p *process) awaitPage(url, path, pattern string) {
	p.t.Helper()
	for limit := time.Now().Add(deadline); ; time.Sleep(100 * time.Millisecond) {
		response, err := http.Get(strings.Replace(url, "/?", "/"+path+"?", 1))
		if err != nil {
			p.fatal(err.Error())
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err == nil && regexp.MustCompile(pattern).Match(body) {
			return
		}
		if time.Now().After(limit) {
			p.fatal(path + " never matched " + pattern + ":\n" + string(body))
		}
	}
}

func TestDashboardMarksANodeThatStopsAnswering(t *testing.T) {
	t.Parallel()
	var addresses []string
	var servers []*process
	for range 2 {
		server := start(t, "perf", "serve", "--listen", "127.0.0.1:0")
		servers, addresses = append(servers, server), append(addresses, server.expect(`(127\.0\.0\.1:\d+)\D`))
	}
	p := start(t, "dashboard", strings.Join(addresses, ", "), addresses[0])
	url := p.expect(`Dashboard: (http://127\.0\.0\.1:\S+)\n`)
	p.awaitPage(url, "", `2 nodes healthy`)

	p.signal(servers[1].cmd.Process.Pid, syscall.SIGSTOP)
	p.awaitPage(url, "", `1 node not answering`)
	p.awaitPage(url, "metrics", `wasmlane_up\{node="`+addresses[1]+`"\} 0`)
	p.signal(servers[1].cmd.Process.Pid, syscall.SIGCONT)
	p.awaitPage(url, "metrics", `wasmlane_up\{node="`+addresses[1]+`"\} 1`)

	p.signal(servers[0].cmd.Process.Pid, syscall.SIGKILL)
	p.awaitPage(url, "api/nodes", `"address":"`+addresses[0]+`"[^}]*"Not answering"[^}]*"last_answer"[^}]*"error"`)
	p.signal(p.cmd.Process.Pid, syscall.SIGTERM)
	p.wait(0)
}

func TestDashboardRefusesBadArguments(t *testing.T) {
	t.Parallel()
	for args, cause := range map[string]string{
		"dashboard":           "address",
		"dashboard 127.0.0.1": "port",
		"dashboard 127.0.0.1:1 --listen 127.0.0.1:99999": "port",
	} {
		start(t, strings.Fields(args)...).fails(cause)
	}
}
