//go:build netns

package group_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/internal/netnstest"
)

const (
	hostCount = 16
	// hostCommand NAME COMMAND... runs a command on one of the hosts.
	hostCommand  = "/run/on-host"
	betweenHosts = "tcp/eth0,encrypted=true"
)

// makeHosts joins node00, node01 and so on by a bridge, in an isolated test.
func makeHosts(t *testing.T, count int) {
	netnstest.Shell(t, fmt.Sprintf(`
		mount -t tmpfs none /run
		ip link add switch type bridge; ip link set switch up
		for i in $(seq 0 %d); do
			host=$(printf node%%02d $i); address=10.0.0.$((i+1))
			echo $address $host >>/run/hosts
			ip netns add $host
			ip link add $host type veth peer name eth0 netns $host
			ip link set $host master switch up
			ip -n $host address add $address/24 dev eth0
			ip -n $host link set eth0 up; ip -n $host link set lo up
		done
		echo 127.0.0.1 localhost >>/run/hosts`, count-1))
	// With OWN_ADDRESS a host resolves its own name to that, as Debian's do to 127.0.1.1.
	const script = `#!/bin/sh
		sed "${OWN_ADDRESS:+s/.* $1/$OWN_ADDRESS $1/}" /run/hosts >/run/hosts.$$
		export HOSTS=/run/hosts.$$
		exec ip netns exec $1 unshare --uts sh -ec 'hostname $0; mount --bind $HOSTS /etc/hosts; exec "$@"' "$@"`
	if err := os.WriteFile(hostCommand, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
}

// The variables that each launcher gives, with a verb for the rank.
const (
	kubernetesVariables = "RANK=%d WORLD_SIZE=16 MASTER_ADDR=10.0.0.1 MASTER_PORT=29500"
	srunVariables       = "SLURM_PROCID=%d SLURM_STEP_NUM_TASKS=16 SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=node[00-15]"
	debianVariables     = "RANK=%d WORLD_SIZE=16 MASTER_ADDR=node00 OWN_ADDRESS=127.0.1.1"
)

// launchOnHosts starts rank 0 last, and leaves out the absent ranks.
func launchOnHosts(t *testing.T, variables string, ranksPerHost int, absent ...int) map[int]*launched {
	makeHosts(t, hostCount/ranksPerHost)
	ranks := map[int]*launched{}
	for rank := hostCount - 1; rank >= 0; rank-- {
		if !slices.Contains(absent, rank) {
			ranks[rank] = launchRank(t, strings.Fields(fmt.Sprintf(variables+" %s node%02d", rank, hostCommand, rank/ranksPerHost))...)
		}
	}
	return ranks
}

// blaming matches a launched rank's error that names this rank.
func blaming(rank int) *regexp.Regexp {
	return regexp.MustCompile(fmt.Sprintf(`failed: .*\brank %d\b`, rank))
}

func wantAllToBlame(t *testing.T, ranks map[int]*launched, culprit int) {
	t.Helper()
	for rank, l := range ranks {
		if err := l.wait(); err == nil || rank != culprit && !blaming(culprit).MatchString(l.output()) {
			t.Errorf("rank %d: %v; want an error that names rank %d:\n%s", rank, err, culprit, l.output())
		}
	}
}

func TestNetnsSixteenRanks(t *testing.T) {
	for name, c := range map[string]struct {
		variables    string
		ranksPerHost int
	}{
		"16 hosts by address":                  {kubernetesVariables, 1},
		"16 hosts by name":                     {srunVariables, 1},
		"4 hosts by name":                      {srunVariables, 4},
		"4 hosts whose own names are loopback": {srunVariables + " OWN_ADDRESS=127.0.1.1", 4},
		"the same, counted by the launcher":    {debianVariables + " LOCAL_WORLD_SIZE=4", 4},
	} {
		t.Run(name, func(t *testing.T) {
			netnstest.Isolate(t, func(t *testing.T) {
				var outputs string
				for rank, l := range launchOnHosts(t, c.variables, c.ranksPerHost) {
					l.wantRight(hostCount, rank)
					outputs += l.output()
				}
				if strings.Count(outputs, betweenHosts) < hostCount/c.ranksPerHost {
					t.Errorf("a host sent nothing by its link:\n%s", outputs)
				}
			})
		})
	}
}

func TestNetnsLocalJobWhoseMasterIsANameStaysOnLoopback(t *testing.T) {
	netnstest.Isolate(t, func(t *testing.T) {
		for _, l := range launchOnHosts(t, debianVariables+" LOCAL_WORLD_SIZE=16 "+launchedVariable+"=forever", hostCount) {
			l.awaitOutput("is right")
		}
		sockets, err := exec.Command("ss", "--net", "node00", "--listening", "--tcp", "--numeric", "--no-header").Output()
		if text := string(sockets); err != nil || strings.Count(text, "\n") != hostCount+1 || strings.Count(text, " 127.0.") != hostCount+1 {
			t.Errorf("%v; want the store and each rank on loopback:\n%s", err, text)
		}
	})
}

func TestNetnsAbsentHostIsNamed(t *testing.T) {
	for _, absent := range []int{0, 11} {
		t.Run(fmt.Sprint(absent), func(t *testing.T) {
			netnstest.Isolate(t, func(t *testing.T) {
				wantAllToBlame(t, launchOnHosts(t, kubernetesVariables+" WASMLANE_JOIN_TIMEOUT=8s", 1, absent), absent)
			})
		})
	}
}

func TestNetnsHostThatIsCutOffIsNamed(t *testing.T) {
	for _, cut := range []int{0, 5} {
		t.Run(fmt.Sprint(cut), func(t *testing.T) {
			netnstest.Isolate(t, func(t *testing.T) {
				ranks := launchOnHosts(t, kubernetesVariables+" WASMLANE_COLLECTIVE_TIMEOUT=8s "+launchedVariable+"=forever", 1)
				for _, l := range ranks {
					l.awaitOutput("is right")
				}
				netnstest.Shell(t, fmt.Sprintf("ip link set node%02d nomaster", cut))
				wantAllToBlame(t, ranks, cut)
			})
		})
	}
}
