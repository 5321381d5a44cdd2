//go:build linux && netns

package main

import (
	"os"
	"path/filepath"
	"testing"
)

// isolated wraps a script in namespaces of its own, with which all that it starts vanishes.
// In it, `serve [WRAPPER]` starts a node on port 7400, whose process is $server.
func isolated(t *testing.T, script string) string {
	const prelude = `cd "$(dirname "$0")"
ip link set lo up
serve() {
	"$@" wasmlane perf serve --listen :7400 >served &
	server=$!
	until grep -qs listening served; do kill -0 $server; sleep 0.05; done
}
`
	file := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(file, []byte(prelude+script), 0o600); err != nil {
		t.Fatal(err)
	}
	return "unshare --net --mount --pid --mount-proc --kill-child sh -e " + file
}

func TestNetnsDoctor(t *testing.T) {
	const container = `serve unshare --net
ip link add near type veth peer name far netns $server
ip address add 10.0.0.1/24 dev near; ip link set near up
nsenter --net --target $server sh -ec 'ip address add 10.0.0.2/24 dev far; ip link set far up'
wasmlane doctor --json 10.0.0.2:7400`
	wantDiagnosis(t, isolated(t, container), "fail lane shm: .*another network namespace.* => .*WASMLANE_SOCKET_DIR", "ok lane tcp/near: .*encrypted", "ok data on tcp")
	wantDiagnosis(t, isolated(t, `export WASMLANE_SOCKET_DIR="$PWD"; `+container), "ok data on shm")

	const doctor = "\nwasmlane doctor --json --timeout 2s "
	drop := func(match string) string {
		return "serve; nft 'table inet cut { chain in { type filter hook input priority 0; " + match + " drop; }; }'"
	}
	wantDiagnosis(t, isolated(t, doctor+"10.0.0.2:7400"), "fail peer: .*network is unreachable => Check the address")
	wantDiagnosis(t, isolated(t, drop("tcp dport 7400")+doctor+"127.0.0.1:7400"), "fail peer: .* => .*firewall")
	wantDiagnosis(t, isolated(t, drop("meta length > 8000")+doctor+"127.0.0.1:7400"), "ok lane tcp/lo", "fail data on tcp: .* => .*MTU", "ok data on shm")
}

// The files stand in for a cgroup, since a test has no right to make one on its host.
func TestNetnsDoctorReadsTheCPUQuota(t *testing.T) {
	const half = `mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir cpu
echo 50000 100000 >cpu.max; echo 50000 >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us
wasmlane info --json | grep -q '"cpu_quota":0.5,"spinners":0'
wasmlane doctor --json`
	wantDiagnosis(t, isolated(t, half), "warn cpu: the CPU quota is 0.5.* => .*--cpus", "ok data on shm")
	wantDiagnosis(t, `taskset -c "$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)" wasmlane doctor --json`, "warn cpu: .* => .")
}
