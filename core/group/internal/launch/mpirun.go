package launch

import (
	"errors"
	"net/netip"
	"regexp"
)

var mpirun = launcher{
	name: "mpirun",
	rank: []string{"OMPI_COMM_WORLD_RANK"},
	size: []string{"OMPI_COMM_WORLD_SIZE"},
	id: func(env environment) []string {
		// Before Open MPI 5 a namespace has only 16 bits that vary, so mpirun's own address helps.
		return []string{env.text("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"), env.text(mpirunURI)}
	},
	named: func(env environment) bool { return env.has("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", mpirunURI) },
	local: allCountedBy("OMPI_COMM_WORLD_LOCAL_SIZE"),
	host:  mpirunHost,
	port:  masterPort,
}

// Open MPI 4 gives the addresses of mpirun and of this host's daemon, such as
// "788594688.0;tcp://10.0.0.1,10.1.0.1:57373". Open MPI 5 does not.
const (
	mpirunURI = "OMPI_MCA_orte_hnp_uri"
	daemonURI = "OMPI_MCA_orte_local_daemon_uri"
)

var firstAddress = regexp.MustCompile(`tcp://([0-9.]+)|tcp6://\[([0-9A-Fa-f:.]+)`)

// mpirunHost takes rank 0 to be on mpirun's host, where mpirun puts it unless that host has no slot.
func mpirunHost(env environment, job Job) (string, error) {
	const cure = ": pass -x MASTER_ADDR=HOST to mpirun, naming the host of rank 0"
	if job.Local {
		return loopback, nil
	}
	found := firstAddress.FindStringSubmatch(env.text(mpirunURI))
	if found == nil {
		return "", errors.New("the job spans hosts" + cure)
	}
	if job.Rank == 0 && env.text(daemonURI, mpirunURI) != env.text(mpirunURI) {
		return "", errors.New("rank 0 is not on mpirun's host, where the other ranks look for it" + cure)
	}
	addr, err := netip.ParseAddr(found[1] + found[2])
	if err != nil {
		return "", errors.New(mpirunURI + " holds no address" + cure)
	}
	return addr.String(), nil
}
