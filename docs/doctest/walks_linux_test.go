package doctest

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A walk does what its page tells a reader to do, and looks for what the page says will happen.
var walks = map[string]func(*reader){
	"README.md":               runFirstProgram,
	"docs/getting-started.md": getStarted,
	"docs/policies.md":        writePolicy,
	"docs/rollout.md":         rollOut,
	"docs/stock-policies.md":  tryStockPolicies,
	"docs/troubleshooting.md": askNode,
	"docs/security.md":        makeKey,
	"docs/cluster.md":         runJob,
	"docs/dashboard.md":       watchJob,
}

func TestCommandsRun(t *testing.T) {
	t.Parallel()
	for name, p := range pages(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, p)
			if walk := walks[name]; walk != nil {
				walk(r)
			}
			for _, b := range r.unread {
				if b.language == "sh" {
					t.Errorf("%s: no walk runs this block; add it to one, or indent it if a test cannot run it", b)
				}
			}
		})
	}
}

func (r *reader) want(output, text string) {
	r.t.Helper()
	if !strings.Contains(output, text) {
		r.t.Fatalf("want %q in:\n%s", text, output)
	}
}

func (r *reader) fetch(url string) string {
	r.t.Helper()
	answer, err := http.Get(url)
	must(r.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	must(r.t, err)
	if answer.StatusCode != http.StatusOK {
		r.t.Fatalf("%s: %s", answer.Status, body)
	}
	return string(body)
}

const (
	listening    = `listening on (\S+)\n`
	dashboardURL = `(http://127\.0\.0\.1:\S+)\s`
	adminToken   = "WASMLANE_ADMIN_TOKEN=sixteen-characters-or-more"
)

// serve starts the node that a page assumes.
func (r *reader) serve() {
	r.exported = append(r.exported, adminToken)
	r.address = r.shell("wasmlane perf serve --listen 127.0.0.1:0").expect(listening)
}

func runFirstProgram(r *reader) {
	r.save("main.go", r.take("go", "package main"))
	r.want(r.shell(`file=$PWD/main.go; cd "$checkout"; go run "$file"`).finish(), "hello, world\n")
}

func getStarted(r *reader) {
	r.run("go mod init")
	r.dir = filepath.Join(r.dir, "greeter")
	r.save("server/main.go", r.take("go", "node.Listen"))
	r.address = r.start("go run ./server").expect(listening)

	program := r.take("go", "node.Dial")
	add := func(code, before string) {
		r.want(program, before)
		program = strings.Replace(program, before, code+before, 1)
		r.save("client/main.go", program)
	}
	const mark = "// The later steps"
	add("", mark)
	client := r.start("go run ./client")
	client.expect(`hello, number \d+, over shm`)
	client.close()

	add(r.take("go", "WatchPolicy"), mark)
	client = r.start("prefer-shm")
	client.expect("over shm")
	r.run("prefer-tcp")
	client.expect("over tcp/lo")
	client.close()

	add(`"`+module+`/dashboard"`+"\n", `"`+module+`/core"`)
	add(r.take("go", "dashboard.Serve"), mark)
	client = r.start("go run ./client")
	r.want(r.fetch(client.expect(dashboardURL)), "prefer-tcp")
	client.expect("over tcp/lo")
	r.want(r.run("wasmlane status"), "client[")
}

// A build takes seconds, so the page's own policy is saved before the only one.
func writePolicy(r *reader) {
	r.want(r.run("plugin new"), "ok ")
	r.dir = filepath.Join(r.dir, "mine")
	r.save("main.go", r.take("go", "package main"))
	r.start("plugin build --watch").expect(`(?i)(built|wrote) policy\.wasm`)
	demo := r.start("plugin check")
	demo.expect("mine")
	r.want(r.fetch(demo.expect(dashboardURL)), "<html")
}

func rollOut(r *reader) {
	// The lines run one by one, since the port is known only once the node listens.
	steps := strings.Split(strings.ReplaceAll(r.take("sh", "perf serve"), " &", ""), "\n")
	r.export(steps[0])
	r.address = r.shell(steps[1]).expect(listening)
	traffic := r.shell(anAddress.ReplaceAllString(steps[2], r.address))
	for !strings.Contains(r.shell("sleep 0.2; wasmlane status "+r.address).finish(), "perf-client") {
		select {
		case <-traffic.ended:
			traffic.fatal("ended before it had connected")
		default:
		}
	}
	changes := r.start("plugin push")
	for _, status := range []string{"shadow: prefer-tcp", "in force: prefer-tcp", "in force: default"} {
		changes.expect(status)
	}
	changes.finish()
	r.want(r.run("plugin record"), "prefer-tcp")
}

func tryStockPolicies(r *reader) {
	r.serve()
	r.want(r.run("stock:adaptive"), "policy.wasm")
	r.want(r.run("stock:pinned"), "pinned")
}

func askNode(r *reader) {
	r.serve()
	r.want(r.run("wasmlane doctor"), "lane shm")
}

func makeKey(r *reader) {
	r.export(r.take("sh", "wasmlane keygen"))
	if slices.Contains(r.exported, testKey) {
		r.t.Fatal("the key has not changed")
	}
	r.want(r.shell("wasmlane info").finish(), "WASMLANE_KEY")
}

func runJob(r *reader) { r.want(r.run("perf allreduce"), "allreduce") }

func watchJob(r *reader) {
	r.serve()
	r.want(r.fetch(r.start("wasmlane dashboard").expect(dashboardURL)), r.address)
}
