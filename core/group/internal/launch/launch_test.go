package launch

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
)

// Each is what its launcher gives rank 1. A later assignment replaces an earlier one.
const (
	byHand    = "RANK=1|WORLD_SIZE=4|MASTER_ADDR=head|MASTER_PORT=23456"
	byAgent   = byHand + "|TORCHELASTIC_RUN_ID=none|TORCHELASTIC_USE_AGENT_STORE=True|TORCHELASTIC_RESTART_COUNT=0|GROUP_WORLD_SIZE=1"
	byMpirun5 = "OMPI_COMM_WORLD_RANK=1|OMPI_COMM_WORLD_SIZE=4|OMPI_COMM_WORLD_LOCAL_SIZE=2|PMIX_NAMESPACE=prterun-head-17@1"
	byMpirun  = byMpirun5 + "|PMIX_NAMESPACE=788594689|" + mpirunURI + "=788594688.0;tcp://10.0.0.1,10.1.0.1:57373"
	inBatch   = "ENVIRONMENT=BATCH|SLURM_PROCID=0|SLURM_NTASKS=16|SLURM_JOB_ID=77|SLURM_JOB_NODELIST=n[01-08]"
	bySrun    = inBatch + "|SLURM_PROCID=1|SLURM_STEP_ID=0|SLURM_STEP_NUM_TASKS=4|SLURM_STEP_NUM_NODES=2|SLURM_STEP_NODELIST=n[03,07]"
)

func detect(assignments string) (Job, error) {
	values := map[string]string{}
	for assignment := range strings.SplitSeq(assignments, "|") {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	return Detect(func(name string) (string, bool) { value, ok := values[name]; return value, ok })
}

func mustDetect(t *testing.T, assignments string) Job {
	t.Helper()
	job, err := detect(assignments)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestEachLauncher(t *testing.T) {
	const derived = ""
	for name, c := range map[string]struct{ env, launcher, host, port string }{
		"by hand":              {byHand, "environment", "head", "23456"},
		"default port":         {byHand + "|MASTER_PORT=", "environment", "head", "29500"},
		"IPv6":                 {byHand + "|MASTER_ADDR=[fd00::1]", "environment", "fd00::1", "23456"},
		"Indexed Job":          {byHand + "|RANK=|JOB_COMPLETION_INDEX=1", "environment", "head", "23456"},
		"agent holds the port": {byAgent, "torchrun", "head", derived},
		"agent leaves it":      {byAgent + "|TORCHELASTIC_USE_AGENT_STORE=False", "torchrun", "head", "23456"},
		"chosen port":          {byAgent + "|WASMLANE_MASTER_PORT=7400", "torchrun", "head", "7400"},
		"torchrun in srun":     {bySrun + "|SLURM_PROCID=0|SLURM_STEP_NUM_TASKS=2|" + byAgent, "torchrun", "head", derived},
		"mpirun":               {byMpirun, "mpirun", "10.0.0.1", derived},
		"mpirun over IPv6":     {byMpirun + "|" + mpirunURI + "=1.0;tcp6://[fd00::1,fd00::2]:4", "mpirun", "fd00::1", derived},
		"mpirun on one host":   {byMpirun5 + "|OMPI_COMM_WORLD_LOCAL_SIZE=4", "mpirun", "127.0.0.1", derived},
		"mpirun with a master": {byMpirun5 + "|MASTER_ADDR=head|MASTER_PORT=7400", "mpirun", "head", "7400"},
		"mpirun in sbatch":     {inBatch + "|" + byMpirun, "mpirun", "10.0.0.1", derived},
		"srun":                 {bySrun, "srun", "n03", derived},
		"srun on one host":     {bySrun + "|SLURM_STEP_NUM_NODES=1", "srun", "127.0.0.1", derived},
		"srun with exports":    {bySrun + "|WORLD_SIZE=16|MASTER_ADDR=head|MASTER_PORT=7400", "srun", "head", "7400"},
	} {
		t.Run(name, func(t *testing.T) {
			job := mustDetect(t, c.env)
			host, port, _ := net.SplitHostPort(job.Master)
			if n, _ := strconv.Atoi(port); c.port == derived && port != "23456" && n >= 20000 && n < 29000 {
				port = derived
			}
			if job.Launcher != c.launcher || job.Rank != 1 || job.Size != 4 || host != c.host || port != c.port {
				t.Errorf("got %+v, want rank 1 of 4 from %+v", job, c)
			}
			if typed := mustDetect(t, strings.ReplaceAll(strings.ReplaceAll(c.env, "=", "= "), "|", "\r\n|")); typed != job {
				t.Errorf("with white space: got %+v, want %+v", typed, job)
			}
		})
	}
}

func TestRanksOfOneJobAgree(t *testing.T) {
	for env, otherRank := range map[string]string{
		byHand:                          "RANK=0|MASTER_ADDR=HEAD|MASTER_PORT=023456",
		byAgent + "|GROUP_WORLD_SIZE=2": "RANK=3|TORCHELASTIC_RESTART_COUNT=1",
		byMpirun:                        "OMPI_COMM_WORLD_RANK=3|" + daemonURI + "=788594688.1;tcp://10.0.0.2:4",
		bySrun:                          "SLURM_PROCID=3",
	} {
		if a, b := mustDetect(t, env), mustDetect(t, env+"|"+otherRank); a.ID != b.ID || a.Master != b.Master {
			t.Errorf("%+v and %+v would not meet", a, b)
		}
	}
}

func TestJobsAndRestartsStayApart(t *testing.T) {
	for env, changes := range map[string][]string{
		byHand:   {"MASTER_PORT=23457"},
		byAgent:  {"MASTER_PORT=23457", "TORCHELASTIC_RUN_ID=b", "TORCHELASTIC_RESTART_COUNT=1", "WASMLANE_JOB_ID=b"},
		byMpirun: {"PMIX_NAMESPACE=687538177", mpirunURI + "=788594688.0;tcp://10.0.0.1:36313"},
		bySrun:   {"SLURM_JOB_ID=78", "SLURM_STEP_ID=1", "SLURM_RESTART_COUNT=1"},
	} {
		for _, change := range changes {
			if a, b := mustDetect(t, env), mustDetect(t, env+"|"+change); a.ID == b.ID || a.Master == b.Master {
				t.Errorf("with %s, %+v would meet %+v", change, b, a)
			}
		}
	}
}

func TestJobsOnOtherHostsStayApartInASharedStore(t *testing.T) {
	for _, env := range []string{byHand, byAgent} {
		if id := mustDetect(t, env).ClusterID("a"); id == mustDetect(t, env+"|MASTER_ADDR=other").ClusterID("a") {
			t.Errorf("both are %s", id)
		}
		if job := mustDetect(t, env+"|MASTER_ADDR=localhost"); job.ClusterID("a") == job.ClusterID("b") {
			t.Errorf("with a master on loopback, both are %s", job.ClusterID("a"))
		}
	}
	lost, _ := detect(byMpirun + "|OMPI_COMM_WORLD_RANK=0|" + daemonURI + "=788594688.1;tcp://10.0.0.2:4")
	if id := mustDetect(t, byMpirun).ClusterID("a"); id != lost.ClusterID("b") {
		t.Errorf("a rank that knows no master has %s, and the others %s", lost.ClusterID("b"), id)
	}
}

func TestOnlyTheLauncherSaysThatAJobIsLocal(t *testing.T) {
	for env, variable := range map[string]string{
		byHand: "LOCAL_WORLD_SIZE=4", byAgent: "LOCAL_WORLD_SIZE=4", byMpirun: "OMPI_COMM_WORLD_LOCAL_SIZE=4", bySrun: "SLURM_STEP_NUM_NODES=1",
	} {
		if mustDetect(t, env).Local || mustDetect(t, env+"|LOCAL_WORLD_SIZE=2").Local || !mustDetect(t, env+"|"+variable).Local {
			t.Errorf("%q should be local with %s, and only then", env, variable)
		}
	}
}

func TestDerivedPortAvoidsTheAgents(t *testing.T) {
	usual := derivedPort("job", func(string) (string, bool) { return "", false })
	if derivedPort("job", func(string) (string, bool) { return strconv.Itoa(usual), true }) == usual {
		t.Error("derived the port in MASTER_PORT")
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for env, want := range map[string]string{
		"JOB_COMPLETION_INDEX=1":              "no launcher found",
		"RANK=0":                              "WORLD_SIZE is not set",
		"WORLD_SIZE=2":                        "RANK is not set",
		byHand + "|RANK=4":                    `RANK is "4", not a whole number from 0 to 3`,
		byHand + "|RANK=\x1b[2J":              `RANK is "\x1b[2J"`,
		byHand + "|WORLD_SIZE=0":              `WORLD_SIZE is "0"`,
		byHand + "|WORLD_SIZE=99999999999":    `WORLD_SIZE is "99999999999"`,
		byHand + "|MASTER_PORT=tcp://a:1":     `MASTER_PORT is "tcp://a:1"`,
		byHand + "|MASTER_ADDR=head:1":        "without a port",
		byHand + "|WASMLANE_MASTER_PORT=7e4":  `WASMLANE_MASTER_PORT is "7e4"`,
		inBatch:                               "start the ranks with srun",
		bySrun + "|SLURM_STEP_NODELIST=n[03,": `SLURM_STEP_NODELIST is "n[03,"`,
	} {
		if _, err := detect(env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", env, err, want)
		}
	}
}

func TestJobWithoutMaster(t *testing.T) {
	for env, want := range map[string]string{
		byHand + "|MASTER_ADDR=": "MASTER_ADDR is not set",
		byMpirun5:                "-x MASTER_ADDR",
		byMpirun + "|OMPI_COMM_WORLD_RANK=0|" + daemonURI + "=788594688.1;tcp://10.0.0.2:4": "not on mpirun's host",
	} {
		if job, err := detect(env); !errors.Is(err, ErrNoMaster) || !strings.Contains(err.Error(), want) || job.Size != 4 {
			t.Errorf("%q: got %+v and %v, want a job and %s", env, job, err, want)
		}
	}
}

func TestFirstHost(t *testing.T) {
	for list, want := range map[string]string{
		"a":                           "a",
		"a,b":                         "a",
		"gnode[10,20,25]":             "gnode10",
		"n[007-010],m1":               "n007",
		"login,n[1-2]":                "login",
		"rack[1-2]-n[07-09,12].ib,b":  "rack1-n07.ib",
		"n[0-9999999999999999999999]": "n0",
		"n[1-2":                       "",
		"n[]":                         "",
		"n[a-b]":                      "",
		"n[[1]]":                      "",
		",a":                          "",
	} {
		if got, err := firstHost(list); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q and %v, want %q", list, got, err, want)
		}
	}
}

func FuzzFirstHost(f *testing.F) {
	f.Add("rack[1-2]-n[07-09,12],login", uint16(7))
	f.Add("n[1-", uint16(0))
	f.Fuzz(func(t *testing.T, list string, n uint16) {
		host, err := firstHost(list)
		if err != nil {
			return
		}
		if again, _ := firstHost(host); again != host || strings.ContainsAny(host, "[], ") {
			t.Fatalf("%q gave %q, which is not one host", list, host)
		}
		longer := fmt.Sprintf("n[%03d-99999],%s", n, list)
		if got, _ := firstHost(longer); got != fmt.Sprintf("n%03d", n) {
			t.Fatalf("%q gave %q", longer, got)
		}
	})
}
