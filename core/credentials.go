package core

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/wasmlane/wasmlane/protocols/handshake"
)

// KeySize is the length of a cluster key, Config.Key, in bytes.
const KeySize = 32

const keyVariable = "WASMLANE_KEY"

// credentials returns the node's TLS settings, and where its key came from if it has one.
func (c Config) credentials() (config *tls.Config, keySource string, err error) {
	if c.TLS != nil {
		config = handshake.Harden(c.TLS)
		if config.ClientCAs == nil && config.ClientAuth >= tls.VerifyClientCertIfGiven {
			return nil, "", errors.New("TLS needs RootCAs or ClientCAs: the system's roots would admit any public certificate")
		}
		return config, "", nil
	}
	key, keySource, err := c.clusterKey()
	if err != nil {
		return nil, "", err
	}
	config, err = handshake.KeyTLS(key)
	return config, keySource, err
}

func (c Config) clusterKey() (key []byte, source string, err error) {
	if c.Key != nil {
		if len(c.Key) != KeySize {
			return nil, "", fmt.Errorf("the key in Config.Key has %d bytes, and must have %d", len(c.Key), KeySize)
		}
		return c.Key, "Config.Key", nil
	}
	text, source := os.Getenv(keyVariable), keyVariable
	if text == "" {
		if text, source, err = readKeyFile(); err != nil {
			return nil, "", fmt.Errorf("no cluster key: set %s to %d hex digits, or mend the key file: %w", keyVariable, 2*KeySize, err)
		}
	}
	// The error must not quote the text: it may be nearly the key.
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if key, err = hex.DecodeString(text); err != nil || len(key) != KeySize {
		flaw := fmt.Sprintf("has %d", len(text))
		if rest := strings.TrimLeft(text, "0123456789abcdefABCDEF"); rest != "" {
			flaw = fmt.Sprintf("character %d is not one", len(text)-len(rest)+1)
		}
		return nil, "", fmt.Errorf("%s must hold %d hex digits and nothing else, but %s", source, 2*KeySize, flaw)
	}
	return key, source, nil
}

func readKeyFile() (text, path string, err error) {
	directory, err := os.UserConfigDir()
	if err != nil {
		return "", "", err
	}
	path = filepath.Join(directory, "wasmlane", "key")
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = createKeyFile(path)
	case err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		err = fmt.Errorf("other users can access %s: run chmod 600 on it", path)
	}
	if err != nil {
		return "", "", err
	}
	content, err := os.ReadFile(path)
	return string(content), path, err
}

// createKeyFile links a complete file into place, so that of many processes
// that start together one wins and all read its key.
func createKeyFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "key-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	key := make([]byte, KeySize)
	rand.Read(key)
	_, err = fmt.Fprintf(draft, "%x\n", key)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// clientTLS returns the settings for every lane to the node that the user dialled at address.
func (n *Node) clientTLS(address string) *tls.Config {
	if n.tls.ServerName != "" || n.tls.InsecureSkipVerify {
		return n.tls
	}
	config := n.tls.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // Dial has checked it.
	return config
}

// explainHandshake says what a failure of TLS means to the user.
func (n *Node) explainHandshake(err error) error {
	switch {
	case n.keySource != "" && (errors.Is(err, ErrKeyMismatch) || handshake.Alerted(err) && strings.Contains(err.Error(), "bad certificate")):
		return fmt.Errorf("%w: this node read its key from %s; the peer reads Config.Key, else %s, else wasmlane/key in its user's configuration directory",
			ErrKeyMismatch, n.keySource, keyVariable)
	case handshake.Alerted(err) && strings.Contains(err.Error(), "certificate"):
		return WithClass(Permanent, fmt.Errorf("the peer rejected this node's certificate: %w", err))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w: the other side is not a Wasmlane node: %w", ErrProtocol, err)
	}
	return err
}
