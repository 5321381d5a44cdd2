package group

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/group/internal/launch"
	"github.com/wasmlane/wasmlane/core/internal/parse"
)

// Config is a rank's settings. The zero Config works under a launcher, and is safe.
type Config struct {
	// Rank is from 0 to Size-1. If Size is zero both come from the launcher's
	// environment, and so do Master and Job unless they are set.
	Rank, Size int
	// Master is the host and port at which rank 0 keeps the store.
	Master string
	// Job tells this job from others that use the same store. With a Store it is
	// required, unless WASMLANE_JOB_ID, a master or the launcher names the job.
	Job string
	// Store replaces the one in rank 0, and so Master.
	Store Store
	// Listen is the host, or host and port, on which this rank listens. Rank 0 keeps
	// its store on that host too. The default is WASMLANE_GROUP_LISTEN, or else the
	// address by which this rank reaches the store: loopback, for a local job. If the
	// store's name resolves to loopback here and the job may span hosts, it is every address.
	Listen string

	// JoinTimeout bounds Join. The default is WASMLANE_JOIN_TIMEOUT, or else 5 minutes.
	JoinTimeout time.Duration
	// CollectiveTimeout is how long one rank may hold up a collective. The default
	// is WASMLANE_COLLECTIVE_TIMEOUT, or else JoinTimeout.
	CollectiveTimeout time.Duration

	// Node carries the traffic. By default Join opens one, which closes with the job's last group.
	Node *core.Node
	// Logger hears who is being waited for. The default is slog.Default().
	Logger *slog.Logger

	// local says that the launcher has put every rank on this host.
	local bool
}

const (
	defaultTimeout = 5 * time.Minute
	minTimeout     = 10 * time.Millisecond
	maxSize        = 1 << 20
)

// settle returns a checked copy of c with the defaults filled in.
func (c Config) settle() (Config, error) {
	c.Master, c.Job = strings.TrimSpace(c.Master), strings.TrimSpace(c.Job)
	if err := c.identify(); err != nil {
		return c, err
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Listen = cmp.Or(strings.TrimSpace(c.Listen), strings.TrimSpace(os.Getenv("WASMLANE_GROUP_LISTEN")))
	problems := []error{settleTimeout(&c.JoinTimeout, "WASMLANE_JOIN_TIMEOUT", defaultTimeout)}
	problems = append(problems, settleTimeout(&c.CollectiveTimeout, "WASMLANE_COLLECTIVE_TIMEOUT", cmp.Or(c.JoinTimeout, defaultTimeout)))
	switch {
	case c.Size < 1 || c.Size > maxSize:
		problems = append(problems, fmt.Errorf("the size is %d, and must be from 1 to %d", c.Size, maxSize))
	case c.Rank < 0 || c.Rank >= c.Size:
		problems = append(problems, fmt.Errorf("the rank is %d, and must be from 0 to %d", c.Rank, c.Size-1))
	case c.Size > 1 && c.Store != nil && c.Job == "":
		problems = append(problems, errors.New("nothing tells this job from others in the store: set Config.Job or WASMLANE_JOB_ID"))
	case c.Size > 1 && c.Store == nil:
		_, port, _ := net.SplitHostPort(c.Master) // Without a port there is no number.
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || c.Master[0] == ':' {
			problems = append(problems, fmt.Errorf(`the master %q is not a host and port, such as "127.0.0.1:29500"`, c.Master))
		}
	}
	return c, errors.Join(problems...)
}

// identify fills in what the environment says of the job.
func (c *Config) identify() (err error) {
	var found launch.Job
	switch {
	case c.Size == 0 && c.Rank == 0:
		found, err = launch.Detect(os.LookupEnv)
		if err != nil && (!errors.Is(err, launch.ErrNoMaster) || c.Store == nil && c.Master == "") {
			return err
		}
		c.Rank, c.Size, c.Master, c.local = found.Rank, found.Size, cmp.Or(c.Master, found.Master), found.Local
	case c.Store != nil:
		found = launch.Unlaunched(os.LookupEnv)
	}
	if c.Store == nil || c.Job != "" {
		c.Job = cmp.Or(c.Job, found.ID)
		return nil
	}
	thisHost, err := os.Hostname()
	found.Master = c.Master
	c.Job = found.ClusterID(thisHost)
	return err
}

func settleTimeout(field *time.Duration, variable string, fallback time.Duration) error {
	if text := strings.TrimSpace(os.Getenv(variable)); *field == 0 && text != "" {
		var err error
		if *field, err = parse.Duration(text); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	if *field = cmp.Or(*field, fallback); *field < minTimeout {
		return fmt.Errorf("a timeout is %v, and must be at least %v (%s)", *field, minTimeout, variable)
	}
	return nil
}

// listenAt splits Listen, whose port is optional.
func (c *Config) listenAt() (host, port string) {
	host, port, err := net.SplitHostPort(c.Listen)
	if err != nil {
		return strings.Trim(c.Listen, "[]"), "0"
	}
	return cmp.Or(host, "0.0.0.0"), port
}
