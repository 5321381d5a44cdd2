//go:build netns

package group_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/internal/netnstest"
)

// mpirun listens on every interface, so each of these tests has a network of its own.
func underMpirun(t *testing.T, options ...string) *launched {
	t.Helper()
	return launchRank(t, slices.Concat([]string{"TMPDIR=" + t.TempDir(), "mpirun", "--allow-run-as-root", "--oversubscribe"}, options)...)
}

func TestMpirunStartsAJob(t *testing.T) {
	netnstest.Isolate(t, func(t *testing.T) {
		underMpirun(t, "-n", "1").wantRight(1, 0)
		underMpirun(t, "-n", "2").wantRight(2, 0, 1) // mpirun binds each of two ranks to a core.
		underMpirun(t, "-n", "5").wantRight(5, 0, 1, 2, 3, 4)
	})
}

func TestMpirunJobsOnOneHostStayApart(t *testing.T) {
	netnstest.Isolate(t, func(t *testing.T) {
		// The first job stays in its join, with its port taken, until the second is over.
		gate := filepath.Join(t.TempDir(), "gate")
		first := underMpirun(t, "-n", "3", "sh", "-c", `until [ $OMPI_COMM_WORLD_RANK != 2 -o -e `+gate+` ]; do sleep 0.1; done; exec "$0"`)
		first.awaitOutput("rank 2")
		underMpirun(t, "-n", "3").wantRight(3, 0, 1, 2)
		netnstest.Shell(t, "touch "+gate)
		first.wantRight(3, 0, 1, 2)
	})
}

func TestMpirunRankThatNeverJoinsIsNamed(t *testing.T) {
	netnstest.Isolate(t, func(t *testing.T) {
		// Every rank exits with 0, so that mpirun cuts none short.
		job := underMpirun(t, "-n", "4", "-x", "WASMLANE_JOIN_TIMEOUT=8s", "sh", "-c", `[ $OMPI_COMM_WORLD_RANK = 2 ] || "$0" || true`)
		if err := job.wait(); err != nil || len(blaming(2).FindAllString(job.output(), -1)) != 3 {
			t.Errorf("%v; want three errors that name rank 2:\n%s", err, job.output())
		}
	})
}

func TestMpirunAcrossHosts(t *testing.T) {
	netnstest.Isolate(t, func(t *testing.T) {
		makeHosts(t, 2)
		// This takes ssh's place.
		agent := filepath.Join(t.TempDir(), "agent")
		if err := os.WriteFile(agent, []byte("#!/bin/sh\nhost=$1; shift; exec "+hostCommand+` $host sh -c "$*"`), 0o700); err != nil {
			t.Fatal(err)
		}
		job := launchRank(t, "TMPDIR="+t.TempDir(), hostCommand, "node00", "mpirun", "--allow-run-as-root", "--bind-to", "none",
			"--mca", "plm_rsh_agent", agent, "--host", "node00:2,node01:2", "-x", launchedVariable, "-x", "WASMLANE_KEY")
		job.wantRight(4, 0, 1, 2, 3)
		if !strings.Contains(job.output(), betweenHosts) {
			t.Errorf("nothing went between the hosts:\n%s", job.output())
		}
	})
}
