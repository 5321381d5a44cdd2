package launch

import (
	"cmp"
	"errors"
	"strings"
)

// defaultPort is PyTorch's.
const defaultPort = 29500

// plain is PyTorch's convention without its agent, as Kubeflow, an Indexed Job
// of Kubernetes, wasmlane run or a shell script set it up. The ID leaves
// MASTER_ADDR out, because ranks may know one host by different names.
var plain = launcher{
	name:  "environment",
	rank:  []string{"RANK", "JOB_COMPLETION_INDEX"},
	size:  []string{"WORLD_SIZE"},
	id:    func(env environment) []string { return []string{env.canonical("MASTER_PORT")} },
	named: func(environment) bool { return false },
	local: allCountedBy("LOCAL_WORLD_SIZE"),
	host:  needMasterAddr,
	port: func(env environment) (int, error) {
		port, err := masterPort(env)
		return cmp.Or(port, defaultPort), err
	},
}

var torchrun = launcher{
	name: "torchrun",
	rank: []string{"RANK"},
	size: []string{"WORLD_SIZE"},
	id: func(env environment) []string {
		id := []string{env.text("TORCHELASTIC_RUN_ID"), env.canonical("MASTER_PORT")}
		// Each agent counts only the failures of its own workers, so hosts can disagree.
		if env.canonical("GROUP_WORLD_SIZE") == "1" {
			id = append(id, env.canonical("TORCHELASTIC_RESTART_COUNT"))
		}
		return id
	},
	// Without --rdzv-id, every run is called "none".
	named: func(env environment) bool { return cmp.Or(env.text("TORCHELASTIC_RUN_ID"), "none") != "none" },
	local: allCountedBy("LOCAL_WORLD_SIZE"),
	host:  needMasterAddr,
	port: func(env environment) (int, error) {
		port, err := masterPort(env)
		if !strings.EqualFold(env.text("TORCHELASTIC_USE_AGENT_STORE"), "false") {
			return 0, err // The agent's own store listens there.
		}
		return port, err
	},
}

func needMasterAddr(environment, Job) (string, error) {
	return "", errors.New("MASTER_ADDR is not set")
}
