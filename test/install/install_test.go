//go:build install && unix

package install

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const release = "v0.1.0-test"

func TestInstall(t *testing.T) {
	repository, user := publish(t)
	t.Run("go install", func(t *testing.T) {
		sh := user(t)
		sh.env = append(sh.env, "GOBIN="+sh.dir)
		sh.run("go", "install", module+"/cmd/wasmlane@"+release)
		tryCommand(user(t), filepath.Join(sh.dir, "wasmlane"))
	})
	t.Run("archive", func(t *testing.T) {
		dist := filepath.Join(repository, "dist")
		shell{t: t, dir: repository}.run("make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		name := fmt.Sprintf("wasmlane-%s-%s-%s", release, runtime.GOOS, runtime.GOARCH)
		shell{t: t, dir: dist}.want(name+`.tar.gz: OK`, "sha256sum", "-c", "SHA256SUMS")
		sh := user(t)
		sh.want(name+`/docs/command.md`, "tar", "-xvf", filepath.Join(dist, name+".tar.gz"))
		tryCommand(user(t), filepath.Join(sh.dir, name, "wasmlane"))
	})
	t.Run("first program", func(t *testing.T) {
		readme, err := os.ReadFile(filepath.Join(repository, "README.md"))
		program := regexp.MustCompile("(?s)```go\n(.*?)```\\s*It prints `(.*?)`").FindSubmatch(readme)
		if program == nil {
			t.Fatalf("the README has no program followed by what it prints: %v", err)
		}
		sh := user(t)
		if err := os.WriteFile(filepath.Join(sh.dir, "main.go"), program[1], 0o600); err != nil {
			t.Fatal(err)
		}
		sh.run("go", "mod", "init", "first")
		sh.run("go", "get", module+"/core@"+release)
		sh.want("^"+regexp.QuoteMeta(string(program[2]))+"\n$", "go", "run", ".")
	})
}

// publish puts the last commit into a new repository as a release. A user starts in an empty
// folder, gets our module from that repository and the others from this machine, and reaches no host.
func publish(t *testing.T) (repository string, user func(*testing.T) shell) {
	checkout := shell{t: t, dir: "../.."}
	checkout.run("go", "mod", "download")
	goEnv := func(name string) string { return strings.TrimSpace(checkout.run("go", "env", name)) }
	repository, home := t.TempDir(), t.TempDir()
	env := []string{
		"HOME=" + home, "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=", "WASMLANE_KEY=", "WASMLANE_ADMIN_TOKEN=a token for the tests alone",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module, "GONOPROXY=", "GOSUMDB=off", "GOPROXY=file://" + goEnv("GOMODCACHE") + "/cache/download",
		"GOMODCACHE=" + filepath.Join(home, "modules"), "GOWORK=off",
		// These let it share compiled packages with `make dist`, and let the test remove the modules.
		"GOCACHE=" + goEnv("GOCACHE"), "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
	}
	origin, commit := shell{t, repository, env}, filepath.Join(home, "commit.tar")
	checkout.run("git", "archive", "-o", commit, "HEAD")
	origin.run("tar", "-xf", commit)
	origin.run("git", "init")
	origin.run("git", "add", "--all", "--force")
	origin.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", release)
	origin.run("git", "tag", release)
	origin.run("git", "config", "--global", "url.file://"+repository+".insteadOf", "https://"+module)
	return repository, func(t *testing.T) shell { return shell{t, t.TempDir(), env} }
}

// tryCommand takes a newcomer's path, from the demo to a policy of their own on a running node.
func tryCommand(sh shell, wasmlane string) {
	sh.want(`^wasmlane `+regexp.QuoteMeta(release)+` `, wasmlane, "version")
	sh.want(`(?s)Dashboard: http.*Sent [1-9].*\n0 lost, 0 duplicated`, wasmlane, "demo", "--duration", "3s")

	sh.want(`cd mine`, wasmlane, "plugin", "new", "mine")
	sh.dir, sh.env = filepath.Join(sh.dir, "mine"), append(sh.env, "GOPROXY=off", "GOPRIVATE=")
	node := sh.serve(wasmlane)
	for _, step := range []struct{ args, want string }{
		{"test", `(?s)natively\nok.*as wasm\nok`},
		{"build", `wrote policy.wasm`},
		{"check policy.wasm", `(?s)policy +mine\n.*\nok: `},
		{"stock prefer-tcp", `wrote prefer-tcp.wasm`},
		{"push policy.wasm --shadow " + node, `shadow: mine`},
		{"promote " + node, `in force: mine`},
		{"list " + node, `in force: mine, with hooks select`},
		{"record --duration 0 " + node, `policy.rec: \d+ decisions of perf-server`},
		{"replay prefer-tcp.wasm policy.rec", `replayed: prefer-tcp`},
		{"rollback " + node, `in force: default`},
	} {
		sh.want(step.want, wasmlane, strings.Fields("plugin "+step.args)...)
	}
}

func (s shell) want(pattern, name string, args ...string) {
	s.t.Helper()
	if out := s.run(name, args...); !regexp.MustCompile(pattern).MatchString(out) {
		s.t.Fatalf("%s %q did not print %q, but:\n%s", name, args, pattern, out)
	}
}

// serve starts a node that ends with the test, and returns its address.
func (s shell) serve(wasmlane string) string {
	cmd := s.command(wasmlane, "perf", "serve", "--listen", "127.0.0.1:0")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(out), "listening on %s", &address); err != nil {
		s.t.Fatal(err)
	}
	return address
}
