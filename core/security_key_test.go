package core

import (
	"bytes"
	"crypto/tls"
	"encoding/hex"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/protocols/handshake"
)

func init() {
	// It waits for a line, so that many can start on the key file together.
	roles["key"] = func(*Node, []string) (string, func(string) string) {
		return "ready", func(string) string {
			key, _, err := Config{}.clusterKey()
			if err != nil {
				return err.Error()
			}
			return hex.EncodeToString(key)
		}
	}
}

// freshKeyPath gives the test a user who has no key yet.
func freshKeyPath(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, home)
	}
	t.Setenv(keyVariable, "")
	directory, err := os.UserConfigDir()
	must(t, err)
	return filepath.Join(directory, "wasmlane", "key")
}

func openWithoutKey(t *testing.T) *Node {
	n, err := Open(Config{Logger: new(logBook).logger()})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func TestKeyFileIsMadeOnFirstUse(t *testing.T) {
	path := freshKeyPath(t)
	server, client := openWithoutKey(t), openWithoutKey(t)
	address := listen(t, server)
	wantTraffic(t, dial(t, client, address), server)

	otherPath := freshKeyPath(t)
	_, err := openWithoutKey(t).Dial(soon(t), address)
	wantError(t, err, "this node read its key from "+otherPath, ErrKeyMismatch)
	eventually(t, "the server to name its file", func() bool { return recorded(server, "read its key from") == 1 })

	if runtime.GOOS == "windows" {
		return // Its files have no modes.
	}
	for name, mode := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		if must(t, err); info.Mode().Perm() != mode {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	for _, loose := range []os.FileMode{0o640, 0o604, 0o620} {
		must(t, os.Chmod(otherPath, loose))
		_, err = Open(Config{})
		wantError(t, err, otherPath+": run chmod 600")
	}
}

func TestProcessesThatStartTogetherAgreeOnAKey(t *testing.T) {
	path := freshKeyPath(t)
	var readers []*process
	for range 6 {
		readers = append(readers, startProcess(t, "key"))
	}
	for range 10 {
		must(t, os.RemoveAll(filepath.Dir(path)))
		for _, p := range readers {
			_, err := io.WriteString(p.in, "go\n")
			must(t, err)
		}
		keys := map[string]bool{}
		for _, p := range readers {
			keys[p.line()] = true
		}
		content, err := os.ReadFile(path)
		must(t, err)
		files, err := os.ReadDir(filepath.Dir(path))
		if must(t, err); len(keys) != 1 || !keys[strings.TrimSpace(string(content))] || len(files) != 1 {
			t.Fatalf("keys %v, files %v", keys, files)
		}
	}
}

func TestKeyAsPeopleSaveIt(t *testing.T) {
	key := bytes.Repeat([]byte{0xab}, KeySize)
	digits := hex.EncodeToString(key)
	for source, store := range map[string]func(t *testing.T, path, text string){
		"file": func(t *testing.T, path, text string) {
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, []byte(text), 0o600))
		},
		"variable": func(t *testing.T, _, text string) { t.Setenv(keyVariable, text) },
	} {
		t.Run(source, func(t *testing.T) {
			path := freshKeyPath(t)
			for _, text := range []string{digits, digits + "\n", digits + "\r\n", "\ufeff" + digits + "\r\n", strings.ToUpper(digits), " \t" + digits + " \n\n"} {
				store(t, path, text)
				got, _, err := Config{}.clusterKey()
				must(t, same(err, got, key))
			}
			for text, cause := range map[string]string{
				digits[1:]:         "has 63",
				digits + "ab":      "has 66",
				"0x" + digits:      "character 2 is not",
				`"` + digits + `"`: "character 1 is not",
				digits[1:] + "O":   "character 64 is not",
			} {
				store(t, path, text)
				_, err := Open(Config{})
				if wantError(t, err, cause); strings.Contains(err.Error(), digits[:8]) {
					t.Errorf("the error gives the key away: %v", err)
				}
			}
		})
	}
}

func TestKeyComesFromConfigThenTheVariableThenTheFile(t *testing.T) {
	path := freshKeyPath(t)
	t.Setenv(keyVariable, strings.Repeat("ab", KeySize))
	for want, config := range map[string]Config{"Config.Key": {Key: testKey}, keyVariable: {}} {
		if _, source, err := config.clusterKey(); source != want {
			t.Errorf("the key came from %q, want %q: %v", source, want, err)
		}
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a key file was made for nothing")
	}
	_, err := Open(Config{Key: []byte("short")})
	wantError(t, err, "has 5 bytes")
}

func TestRelayWithAnotherKeyIsRefusedByBothSides(t *testing.T) {
	server, client := openNode(t, Config{}), openNode(t, Config{})
	target := listen(t, server)
	credulous, err := handshake.KeyTLS(bytes.Repeat([]byte{8}, KeySize))
	must(t, err)
	credulous.VerifyConnection = nil
	overheard := make(chan int64, 2)
	address, connections := startImpostor(t, func(conn net.Conn) {
		onward, err := net.Dial("tcp", target)
		if err != nil {
			t.Error(err)
			return
		}
		defer onward.Close()
		for _, side := range []*tls.Conn{tls.Server(conn, credulous), tls.Client(onward, credulous)} {
			n, _ := io.Copy(io.Discard, side) // The refusal ends it.
			overheard <- n
		}
	})
	_, err = client.Dial(soon(t), address)
	wantError(t, err, "this node read its key from Config.Key", ErrKeyMismatch, ErrNotSent)
	eventually(t, "the server's refusal", func() bool { return recorded(server, "keys differ") == 1 })
	if n := receive(t, overheard) + receive(t, overheard); n != 0 || connections.Load() != 1 || ClassOf(err) != Permanent || len(server.Endpoints()) != 0 {
		t.Errorf("the relay read %d bytes from %d connections: %v", n, connections.Load(), err)
	}
}
