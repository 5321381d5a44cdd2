package launch

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A step may use only a part of its job's tasks and hosts, so the step's variables come first.
var srun = launcher{
	name: "srun",
	rank: []string{"SLURM_PROCID"},
	size: []string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"},
	id: func(env environment) []string {
		return []string{
			env.text("SLURM_CLUSTER_NAME"),
			env.canonical("SLURM_JOB_ID", "SLURM_JOBID"),
			env.canonical("SLURM_STEP_ID", "SLURM_STEPID"),
			env.canonical("SLURM_RESTART_COUNT"),
		}
	},
	named: func(env environment) bool { return env.has("SLURM_JOB_ID", "SLURM_JOBID") },
	local: func(env environment, _ int) bool {
		return env.canonical("SLURM_STEP_NUM_NODES", "SLURM_JOB_NUM_NODES", "SLURM_NNODES") == "1"
	},
	host: srunHost,
	port: masterPort,
}

// inBatchScript spots sbatch's own process, which has a rank and a size but no peers.
func inBatchScript(env environment) bool {
	return env.text("ENVIRONMENT") == "BATCH" && env.has("SLURM_PROCID") && !env.has("SLURM_STEP_ID", "SLURM_STEPID")
}

func srunHost(env environment, job Job) (string, error) {
	if job.Local {
		return loopback, nil
	}
	name, list := env.first([]string{"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"})
	if list == "" {
		return "", fmt.Errorf("neither MASTER_ADDR nor %s is set", name)
	}
	host, err := firstHost(list)
	if err != nil {
		return "", fmt.Errorf("%s is %.64q: %w", name, list, err)
	}
	return host, nil
}

var (
	firstEntry = regexp.MustCompile(`^((?:[^\[\],\s]|\[[^\[\]]*\])+)(?:[,\s]|$)`)
	ranges     = regexp.MustCompile(`\[(\d+)(?:-\d+)?(?:,\d+(?:-\d+)?)*\]`)
)

// firstHost returns the first host of a compressed list: "rack1-n07" for
// "rack[1-2]-n[07-09,12],login". It expands nothing, so a huge range is free.
func firstHost(list string) (string, error) {
	if entry := firstEntry.FindStringSubmatch(list); entry != nil {
		if host := ranges.ReplaceAllString(entry[1], "${1}"); hostName.MatchString(host) {
			return strings.ToLower(host), nil
		}
	}
	return "", errors.New("not a list of hosts such as node[01-04,07],gpu1")
}
