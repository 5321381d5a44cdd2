// Package remote is how a command reaches running nodes: their addresses, and the
// credentials that it shows them. It reads key files, and never prints what is in them.
package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/core"
)

// Addresses also splits lists, and drops repeats: a node named twice would be rolled back twice.
func Addresses(args []string) (addresses []string, err error) {
	for address := range strings.FieldsFuncSeq(strings.Join(args, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		err = errors.New("name the address that each node listens on, such as 10.0.0.5:7400")
	}
	return addresses, err
}

// Address is Addresses for a command that takes one.
func Address(args []string) (string, error) {
	if addresses, _ := Addresses(args); len(addresses) == 1 {
		return addresses[0], nil
	}
	return "", errors.New("name the address that one node listens on, such as 10.0.0.5:7400")
}

// Credentials are the user's cluster key, unless their flags name a certificate.
type Credentials struct{ certificate, key, authority, serverName string }

// AddFlags gives cmd the flags for nodes that use Config.TLS.
func (c *Credentials) AddFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(flags.Text(&c.certificate, "FILE"), "tls-cert", "show this PEM certificate instead of the cluster key, to nodes that use Config.TLS")
	f.Var(flags.Text(&c.key, "FILE"), "tls-key", "the certificate's PEM private key")
	f.Var(flags.Text(&c.authority, "FILE"), "tls-ca", "trust nodes that one of these PEM authorities has signed")
	f.Var(flags.Text(&c.serverName, "NAME"), "tls-server-name", "expect this name in a node's certificate (default: the host in its address)")
}

// Config returns the settings of a quiet node that has the credentials.
func (c *Credentials) Config() (core.Config, error) {
	config := core.Config{Spinners: -1, Logger: slog.New(slog.DiscardHandler)}
	if *c == (Credentials{}) {
		return config, nil
	}
	if c.certificate == "" || c.key == "" || c.authority == "" {
		return config, errors.New("--tls-cert, --tls-key and --tls-ca go together: give all three")
	}
	own, err := tls.LoadX509KeyPair(c.certificate, c.key)
	if err != nil {
		return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	authorities, err := os.ReadFile(c.authority)
	if err != nil {
		return config, fmt.Errorf("--tls-ca: %w", err)
	}
	config.TLS = &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: x509.NewCertPool(), ServerName: c.serverName}
	if !config.TLS.RootCAs.AppendCertsFromPEM(authorities) {
		return config, fmt.Errorf("--tls-ca: %s holds no PEM certificate", c.authority)
	}
	return config, nil
}

// Open returns a node that encrypts every TCP lane, whatever the other side
// allows, since the admin token may cross it.
func (c *Credentials) Open() (*core.Node, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	config.Encryption = core.EncryptAlways
	return core.Open(config)
}

// dialTimeout ends the wait for a node that is absent long before a slow compilation would end.
const dialTimeout = 5 * time.Second

// Dial gives up on a node that does not answer within a few seconds.
func Dial(ctx context.Context, node *core.Node, address string) (*core.Endpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return node.Dial(ctx, address)
}

// Describe returns an error's text for a line that names the program and the node already.
func Describe(err error) string {
	if errors.Is(err, core.ErrUnknownMethod) {
		return "the node runs an earlier release of Wasmlane, which does not know this request"
	}
	if theirs, ok := errors.AsType[*core.RemoteError](err); ok {
		err = theirs
	}
	return strings.TrimPrefix(err.Error(), "wasmlane: ")
}

// WithCure returns err as Describe words it, followed by what usually helps.
func WithCure(err error) error {
	text := Describe(err)
	if cure := core.CureFor(text); cure != "" {
		text += ". " + cure
	}
	return errors.New(text)
}
