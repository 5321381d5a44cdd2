//go:build linux

package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wasmlane/wasmlane/plugins/stock"
)

// offline is in an empty folder outside the checkout, with no module to be had.
func offline(t *testing.T) shell {
	return shell{t: t, dir: t.TempDir(), env: []string{"GOPROXY=off", "GOFLAGS=", "GOWORK=", "GOMODCACHE=" + t.TempDir()}}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPluginFromNothingToTraffic(t *testing.T) {
	t.Parallel()
	sh := offline(t)
	const name = `my "first" policy`
	sh.start("plugin", "new", name+"\n").wait(0).expect(`cd '` + name + `'`)
	sh.dir = sh.path(name)
	if out, err := sh.command("go", "test", "./...").CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "ok") {
		t.Fatalf("go test: %v\n%s", err, out)
	}
	sh.start("plugin", "build").wait(0).expect(`wrote policy.wasm`)
	sh.start("plugin", "check", "policy.wasm").wait(0).expect(`(?s)` + name + `.*ABI +1\nhooks +select\n.*median cost.*tcp and shm +shm `)
	sh.start("plugin", "check", "policy.wasm", "--param", "lnae=tcp").fails("the policy takes: lane")

	var report struct {
		OK      bool
		Answers []struct{ Plan struct{ Ordered string } }
	}
	p := sh.start("plugin", "check", "policy.wasm", "--param", " Lane = TCP", "--json").wait(0)
	if err := json.Unmarshal([]byte(p.stdout.String()), &report); err != nil || !report.OK || report.Answers[0].Plan.Ordered != "tcp/lo" {
		p.fatal("want the parameter's effect in JSON")
	}

	demo := sh.start("demo", "--duration", "0", "--json", "--policy", "policy.wasm")
	demo.expect(`policy .*` + name)
	demo.expect(onlyOnSHM)

	// A broken save costs neither the watch nor the module, and the next one reaches the traffic.
	watch := sh.start("plugin", "build", "--watch")
	watch.expect(`wrote`)
	source, module := readFile(t, sh.path("main.go")), readFile(t, sh.path("policy.wasm"))
	old, err := os.Open(sh.path("policy.wasm"))
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	writeFile(t, sh.path("main.go"), source+"var _ = mistake\n")
	sh.start("plugin", "build").fails("undefined: mistake\n")
	watch.expectIn(&watch.stderr, new(int), `undefined: mistake`)
	if readFile(t, sh.path("policy.wasm")) != module {
		t.Error("a failed build changed the module")
	}
	writeFile(t, sh.path("main.go~"), strings.Replace(source, `"lane", sdk.KindSHM`, `"lane", sdk.KindTCP`, 1))
	if err := os.Rename(sh.path("main.go~"), sh.path("main.go")); err != nil {
		t.Fatal(err)
	}
	watch.expect(`wrote`)
	demo.expect(onlyOnTCP)
	if held, _ := io.ReadAll(old); string(held) != module {
		t.Error("the module was written in place, under its reader")
	}
	watch.signal(watch.cmd.Process.Pid, syscall.SIGINT)
	watch.wait(0)
	demo.signal(demo.cmd.Process.Pid, syscall.SIGINT)
	demo.endsClean()
}

func TestPluginCheckTrustsNoPolicy(t *testing.T) {
	t.Parallel()
	sh := offline(t)
	sh.start("plugin", "new", ".").wait(0)
	writeFile(t, sh.path("main.go"), `package main

import "github.com/wasmlane/wasmlane/sdk"

const noise = "\x1b[2J\u009b2J\r\u202e"

func init() {
	var left int
	sdk.Register(sdk.Policy{
		Start: func(s sdk.Start) (err error) { left, err = s.Params.Int("calls", 1e9); sdk.Log(noise); return err },
		Select: func(in sdk.SelectInput) sdk.Plan {
			if left--; left < 0 {
				panic("worn out" + noise)
			}
			return sdk.BestPlan("shown"+noise, in.Lanes)
		},
	})
}

func main() {}
`)
	sh.start("plugin", "build", "-o", "noisy").wait(0)
	for _, p := range []*process{
		sh.start("plugin", "check", "noisy").wait(0),
		sh.start("plugin", "check", "noisy", "--json").wait(0),
		sh.start("plugin", "check", "noisy", "--param", "calls=0").fails("worn out"),
		sh.start("plugin", "check", "noisy", "--param", "calls=7", "--json").fails("fails when it is asked again"),
	} {
		all := p.stdout.String() + p.stderr.String()
		if !strings.Contains(all, "[2J") || strings.ContainsAny(all, "\x1b\u009b\r\u202e") || strings.Contains(all, "goroutine ") {
			p.fatal("want the policy's text as plain text, and no stack trace")
		}
	}
}

func TestPluginRefusals(t *testing.T) {
	t.Parallel()
	sh := offline(t)
	sh.start("plugin", "build").fails("plugin new")
	sh.start("plugin", "test").fails("plugin new")
	sh.start("plugin", "stock").wait(0).expect(strings.Join(stock.Names(), "\n"))
	sh.start("plugin", "stock", " Adaptive").wait(0)
	module := readFile(t, sh.path("adaptive.wasm"))
	if want, _ := stock.Wasm(stock.Adaptive); module != string(want) {
		t.Error("the file is not the stock policy")
	}
	const source = "package main\n"
	for name, content := range map[string]string{"empty": "", "short": module[:len(module)/2], "main.go": source, "huge": ""} {
		writeFile(t, sh.path(name), content)
	}
	if err := os.Truncate(sh.path("huge"), 1<<32); err != nil {
		t.Fatal(err)
	}
	for args, cause := range map[string]string{
		"nonsense":                               "unknown command",
		"new":                                    "NAME",
		"new .":                                  "not empty",
		"new main.go":                            "another name",
		"new a\x1bb":                             "not printable",
		"new " + strings.Repeat("n", 65):         "shorten",
		"build -o main.go":                       "no wasm module",
		"build -o .":                             "not a regular file",
		"build -o absent/p.wasm":                 "make it first",
		"stock fastest":                          "there are default",
		"check absent.wasm":                      "plugin build",
		"check .":                                "not a regular file",
		"check empty":                            "it is empty; write",
		"check short":                            "write it again",
		"check main.go":                          "not a WebAssembly module",
		"check huge":                             "the limit is",
		"check stock:fastest":                    "there are default",
		"check stock:adaptive --param factor":    "NAME=VALUE",
		"check stock:adaptive --param rest=soon": "is not a duration",
	} {
		sh.start(strings.Fields("plugin " + args)...).fails(cause)
	}
	if files, _ := filepath.Glob(sh.path("*")); len(files) != 5 || readFile(t, sh.path("main.go")) != source {
		t.Errorf("a refusal changed the folder: %v", files)
	}
}

func TestPluginTestRunsTheSameTestsAsWasm(t *testing.T) {
	t.Parallel()
	sh := offline(t)
	sh.start("plugin", "new", "mine").wait(0)
	sh.dir = sh.path("mine")
	sh.start("plugin", "test", "--", "-v").wait(0).expect(`(?s)== natively.*PASS: TestSelect.*== as wasm.*PASS: TestSelect`)
	sh.start("plugin", "test", "--", "-run", "Nothing").fails("nothing ran as wasm")
	sh.start("plugin", "test", "mine").fails("after --")

	// Only the sandbox can object to this.
	writeFile(t, sh.path("hoard.go"), "package main\n\nvar hoard = make([]byte, 100<<20)\n")
	p := sh.start("plugin", "test").fails("the tests fail as wasm")
	if !strings.Contains(p.stdout.String(), "over budget") {
		p.fatal("the failure does not name the budget")
	}
}
