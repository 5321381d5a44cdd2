package core

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/sdk"
)

// Config is a node's settings. The zero Config works and is safe. Open copies it,
// and takes each field that is zero from a WASMLANE_* variable, or else from its default.
type Config struct {
	// Name is how peers' errors and pages name this node. The default is program[pid]@host.
	Name string
	// Labels are shown to this node's policy and to its peers'.
	Labels map[string]string

	// Key is the 32-byte cluster key that peers must share. The default is the 64
	// hex digits in WASMLANE_KEY, or else a per-user file that is made on first use.
	Key []byte
	// TLS replaces the cluster key with mutual TLS. It serves both as client and as
	// server: set Certificates and RootCAs. ClientCAs defaults to RootCAs.
	TLS *tls.Config
	// Encryption says which TCP lanes are encrypted. Of two nodes, the stricter decides.
	Encryption Encryption
	// AdminToken lets a peer that presents it change this node's policy. Without one,
	// no peer can. It has at least 16 characters, and is never taken from a variable.
	AdminToken string

	// Lanes lists the kinds of lane that may carry data: "shm" and "tcp" by default.
	// An endpoint uses those that both of its nodes allow. "verbs" is RDMA, which is
	// never encrypted, and needs a build with -tags verbs.
	Lanes []string
	// Verbs is for RDMA hardware whose defaults do not suit.
	Verbs Verbs
	// SocketDir is where the socket for shared memory goes. The default is the
	// abstract namespace; containers that share only a volume each name that here.
	SocketDir string
	// Spinners bounds the cores that spin while they wait for a peer. The default
	// is GOMAXPROCS-1, and a negative number means none.
	Spinners int

	// LaneTimeout is how long a TCP or RDMA lane may ignore a probe before traffic leaves it. The default is 5 s.
	LaneTimeout time.Duration
	// SessionTimeout is how long an endpoint lasts without a lane. Of two nodes, the shorter holds. The default is 30 s.
	SessionTimeout time.Duration
	// CloseTimeout bounds Close. The default is 5 s.
	CloseTimeout time.Duration
	// PolicyInterval is the time between calls of the reconfigure hook. The default is 1 s.
	PolicyInterval time.Duration

	// Limits bound what peers can make the node hold.
	Limits Limits
	// Logger gets failures and recoveries. The default is slog.Default().
	Logger *slog.Logger

	// linger says that the user has not ruled spinning out, though the machine may have.
	linger bool
	// network replaces the real drivers in this package's tests.
	network hostfabric.Driver
}

// Encryption says which TCP lanes are encrypted. Peers are authenticated in any case.
type Encryption string

const (
	// EncryptRemote encrypts all but direct loopback connections. It is the default.
	EncryptRemote Encryption = "remote"
	// EncryptAlways encrypts loopback too.
	EncryptAlways Encryption = "always"
	// EncryptNever is for a network that is trusted not to read or alter traffic.
	EncryptNever Encryption = "never"
)

const (
	maxNameBytes   = 256
	maxLabelsBytes = 4 << 10
	minInterval    = 10 * time.Millisecond
)

var (
	laneKinds   = []string{sdk.KindSHM, sdk.KindTCP, sdk.KindVerbs}
	encryptions = []string{string(EncryptRemote), string(EncryptAlways), string(EncryptNever)}
)

// settle returns a checked copy of c with the defaults filled in.
func (c Config) settle() (Config, error) {
	strangers, err := c.readEnvironment(os.Environ())
	if err != nil {
		return c, err
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	for _, stranger := range strangers {
		c.Logger.Warn("wasmlane: a variable is ignored", "error", stranger)
	}
	host, _ := os.Hostname() // The name is only a label.
	c.Name = cmp.Or(strings.TrimSpace(c.Name), fmt.Sprintf("%s[%d]@%s", filepath.Base(os.Args[0]), os.Getpid(), host))
	c.Labels, c.AdminToken = maps.Clone(c.Labels), strings.TrimSpace(c.AdminToken)
	encryption, err := asChoice(encryptions)(string(cmp.Or(c.Encryption, EncryptRemote)))
	if c.Encryption = Encryption(encryption); err != nil {
		return c, fmt.Errorf("in Config.Encryption: %w", err)
	}
	if c.Lanes, err = parseLanes(c.Lanes); err != nil {
		return c, fmt.Errorf("in Config.Lanes: %w", err)
	}
	if c.Verbs, err = c.Verbs.settle(); err != nil {
		return c, fmt.Errorf("in Config.Verbs: %w", err)
	}
	c.linger = c.Spinners >= 0
	c.Spinners = max(min(cmp.Or(c.Spinners, runtime.NumCPU()), runtime.GOMAXPROCS(0)-1, runtime.NumCPU()-1), 0)
	c.LaneTimeout = cmp.Or(c.LaneTimeout, 5*time.Second)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 30*time.Second)
	c.CloseTimeout = cmp.Or(c.CloseTimeout, 5*time.Second)
	c.PolicyInterval = cmp.Or(c.PolicyInterval, time.Second)
	c.Limits.fillDefaults()
	return c, c.check()
}

func (c Config) check() error {
	labelBytes := 0
	for name, value := range c.Labels {
		labelBytes += len(name) + len(value)
	}
	problems := []error{
		atLeast("LaneTimeout", c.LaneTimeout, minInterval),
		atLeast("SessionTimeout", c.SessionTimeout, minInterval),
		atLeast("CloseTimeout", c.CloseTimeout, minInterval),
		atLeast("PolicyInterval", c.PolicyInterval, minInterval),
		c.Limits.check(),
	}
	if len(c.Name) > maxNameBytes || labelBytes > maxLabelsBytes {
		problems = append(problems, fmt.Errorf("%w: Name may have %d bytes and Labels %d, not %d and %d",
			ErrTooLarge, maxNameBytes, maxLabelsBytes, len(c.Name), labelBytes))
	}
	if c.AdminToken != "" && len(c.AdminToken) < minAdminToken {
		problems = append(problems, fmt.Errorf("the admin token is shorter than %d characters; `wasmlane keygen` makes a good one", minAdminToken))
	}
	if c.TLS != nil && c.Key != nil {
		problems = append(problems, errors.New("both Key and TLS are set: choose one"))
	}
	return errors.Join(problems...)
}

func atLeast[T int | time.Duration](setting string, value, least T) error {
	if value >= least {
		return nil
	}
	return fmt.Errorf("%s is %v, and must be at least %v", setting, value, least)
}
