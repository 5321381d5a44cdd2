// Package launch reads a process's place in a job from the variables that its
// launcher set. It only parses: it resolves no name and opens no socket. The
// environment is the user's own, so it is trusted, but it may hold slips.
package launch

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"strings"
)

// A Job is one process's view of the job that it was started in.
type Job struct {
	// Launcher is "torchrun", "environment", "mpirun" or "srun".
	Launcher string
	// ID is the same for all ranks. It differs between jobs whose rank 0 share
	// a host, and between restarts wherever the launcher tells them apart.
	ID         string
	Rank, Size int
	// Master is the host:port at which rank 0's store listens.
	Master string
	// Local says that the launcher has put every rank on this host.
	Local bool
	// named says that the launcher or the user has given this job an ID of its own.
	named bool
}

const jobVariable = "WASMLANE_JOB_ID"

// Unlaunched is what the environment says of a job whose program sets its own rank and size.
func Unlaunched(lookup func(string) (string, bool)) Job {
	id := environment(lookup).text(jobVariable)
	return Job{ID: id, named: id != ""}
}

// ClusterID is the ID for a store that many jobs share, or empty if nothing tells this job from others.
func (j Job) ClusterID(thisHost string) string {
	master, _, _ := net.SplitHostPort(j.Master) // There may be none.
	switch {
	case j.named && (j.Master == "" || j.Launcher == mpirun.name || j.Launcher == srun.name):
		return j.ID
	case j.Master == "":
		return ""
	case !j.named && MeansLoopback(master):
		return j.ID + "@" + j.Master + "@" + thisHost
	}
	return j.ID + "@" + j.Master
}

// MeansLoopback reports whether a name or address leads every host to itself.
func MeansLoopback(host string) bool {
	labels := strings.Split(strings.ToLower(host), ".")
	return net.ParseIP(host).IsLoopback() || slices.Contains(labels, "localhost") || labels[0] == "ip6-localhost"
}

var (
	// ErrNoLauncher means that the environment describes no job.
	ErrNoLauncher = errors.New("no launcher found: start the program with wasmlane run, torchrun, mpirun or srun, " +
		"or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT")
	// ErrNoMaster comes with a Job that lacks only Master, which a job with a store of its own can do without.
	ErrNoMaster = errors.New("the address of rank 0 is unknown")
)

// A launcher says where a process finds its place.
type launcher struct {
	name string
	// rank and size list variables, of which the first that is set counts.
	rank, size []string
	// id returns what tells this job from others.
	id func(environment) []string
	// named reports whether that is unique in the cluster.
	named func(environment) bool
	// local reports whether all of so many ranks are known to be on this host.
	local func(env environment, size int) bool
	// host finds rank 0 when MASTER_ADDR does not name it.
	host func(environment, Job) (string, error)
	// port is rank 0's port, or zero to derive one from the job's ID.
	port func(environment) (int, error)
}

// Detect finds the job in the variables that lookup returns, as [os.LookupEnv] does.
func Detect(lookup func(string) (string, bool)) (Job, error) {
	env := environment(lookup)
	l, err := innermost(env)
	if err != nil {
		return Job{}, err
	}
	job, err := l.read(env)
	if err != nil {
		return job, fmt.Errorf("%s: %w", l.name, err)
	}
	return job, nil
}

// innermost picks the launcher that started this very process. Variables are
// inherited, and the usual nesting is torchrun or mpirun inside Slurm.
func innermost(env environment) (launcher, error) {
	switch {
	case env.has("RANK") && env.has("TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE"):
		return torchrun, nil
	case env.has("RANK") && env.has("WORLD_SIZE"):
		return plain, nil
	case env.has(mpirun.rank...):
		return mpirun, nil
	case inBatchScript(env):
		return launcher{}, errors.New("this is a Slurm batch script, which is one process: start the ranks with srun")
	case env.has(srun.rank...):
		return srun, nil
	case env.has("RANK", "WORLD_SIZE"):
		return plain, nil
	}
	return launcher{}, ErrNoLauncher
}

func (l launcher) read(env environment) (job Job, err error) {
	job.Launcher = l.name
	if job.Size, err = env.number(1, maxSize, l.size...); err != nil {
		return Job{}, err
	}
	if job.Rank, err = env.number(0, job.Size-1, l.rank...); err != nil {
		return Job{}, fmt.Errorf("%w, for a job of size %d", err, job.Size)
	}
	job.ID = strings.Join(append([]string{l.name, env.text(jobVariable)}, l.id(env)...), ":")
	job.named, job.Local = env.has(jobVariable) || l.named(env), l.local(env, job.Size)
	job.Master, err = l.master(env, job)
	return job, err
}

func (l launcher) master(env environment, job Job) (string, error) {
	port, err := env.port("WASMLANE_MASTER_PORT")
	if port == 0 && err == nil {
		port, err = l.port(env)
	}
	if err != nil {
		return "", err
	}
	host, err := env.host("MASTER_ADDR")
	if host == "" && err == nil {
		if job.Size == 1 {
			return net.JoinHostPort(loopback, strconv.Itoa(port)), nil // Nobody dials it, so port 0 will do.
		}
		if host, err = l.host(env, job); err != nil {
			err = fmt.Errorf("%w: %w", ErrNoMaster, err)
		}
	}
	if err != nil {
		return "", err
	}
	if port == 0 {
		port = derivedPort(job.ID, env)
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

const (
	maxSize  = 1 << 20
	loopback = "127.0.0.1"

	// Derived ports lie below PyTorch's defaults (29400, 29500), Kubernetes'
	// node ports and the ports that Linux gives to outgoing connections.
	firstDerivedPort, derivedPorts = 20000, 9000
)

// derivedPort is a port that all ranks work out alike, and that another job is unlikely to.
func derivedPort(id string, env environment) int {
	offset := int(crc32.ChecksumIEEE([]byte(id)) % derivedPorts)
	if taken, _ := masterPort(env); taken == firstDerivedPort+offset {
		offset = (offset + 1) % derivedPorts
	}
	return firstDerivedPort + offset
}

func masterPort(env environment) (int, error) { return env.port("MASTER_PORT") }

// allCountedBy is launcher.local for a variable that counts this host's ranks.
func allCountedBy(variable string) func(environment, int) bool {
	return func(env environment, size int) bool { return env.canonical(variable) == strconv.Itoa(size) }
}
