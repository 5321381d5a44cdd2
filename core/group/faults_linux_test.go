package group

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// eachCulprit runs a test for a fault at rank 0, which keeps the store, and at another.
func eachCulprit(t *testing.T, test func(t *testing.T, culprit int)) {
	t.Parallel()
	for _, culprit := range []int{0, 2} {
		t.Run(fmt.Sprint("rank ", culprit), func(t *testing.T) {
			t.Parallel()
			test(t, culprit)
		})
	}
}

func TestARankWithoutSharedMemoryFallsBackAndSaysWhy(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		others, odd := newEnsemble(t, 4).startAll(4, "join dup sum large close", culprit, "no-memory join dup sum lanes large close")
		wantSuccess(append(others, odd)...)
		if lanes := odd.output.String(); !strings.Contains(lanes, "lane: tcp") || strings.Contains(lanes, "lane: shm") {
			t.Errorf("want TCP alone, got:\n%s", lanes)
		}
		odd.log.await(t, syscall.EFBIG.Error())
	})
}

func TestARankThatNeverStartsIsNamed(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		others, _ := newEnsemble(t, 4, "WASMLANE_JOIN_TIMEOUT= 6 S\n").startAll(4, "wait join", culprit, "")
		release(others...)
		wantFailure(others, "error: ", "absent", culprit)
		for _, p := range others {
			p.log.await(t, fmt.Sprintf(`missing="rank %d"`, culprit))
		}
	})
}

func TestARankThatDiesDuringJoinIsNamed(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		job := newEnsemble(t, 4)
		others, victim := job.startAll(3, "announce join", culprit, "announce join")
		for _, p := range others {
			p.output.await(t, "missing: [3]")
		}
		if victim.kill(); culprit != 0 {
			others = append(others, job.start(3, "join"))
		}
		wantFailure(others, "error: ", "is gone", culprit)
	})
}

func TestARankThatDiesDuringDupIsNamed(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		// With a host for each rank, most are not the victim's neighbours.
		job := newEnsemble(t, 8)
		var others []*process
		var victim *process
		for rank := range 8 {
			job.environment = append(job.environment, fmt.Sprint("WASMLANE_GROUP_LISTEN=127.0.0.", 1+rank))
			if rank == culprit {
				victim = job.start(rank, "join wait die")
			} else {
				others = append(others, job.start(rank, "join wait dup"))
			}
		}
		release(append(others, victim)...)
		victim.wantKilled()
		wantFailure(others, "error: ", "dup in group world: gone", culprit)
	})
}

func TestAStoppedRankIsNamedAndLeftOut(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		job := newEnsemble(t, 5, "WASMLANE_COLLECTIVE_TIMEOUT=4s")
		others, victim := job.startAll(5, "join wait survive sum wait", culprit, "join wait stop survive")
		release(append(others, victim)...)
		for _, p := range others {
			p.output.await(t, "survivors: ")
		}
		must(t, victim.Process.Signal(syscall.SIGCONT))
		wantFailure([]*process{victim}, "error: ", ErrLeftOut.Error(), culprit)
		release(others...)
		wantFailure(others, "failed: ", "does not answer", culprit)
		wantSuccess(others...)
	})
}

func TestSurvivorsOfADeathInMidCollectiveGoOn(t *testing.T) {
	eachCulprit(t, func(t *testing.T, culprit int) {
		others, victim := newEnsemble(t, 6).startAll(6, "join large wait survive large close", culprit, "join large wait survive")
		release(append(others, victim)...)
		time.Sleep(50 * time.Millisecond)
		victim.kill()
		wantFailure(others, "failed: ", "is gone", culprit)
		wantSuccess(others...)
		for _, p := range others {
			if got, want := p.outcome("survivors: "), fmt.Sprint(without([]int{0, 1, 2, 3, 4, 5}, culprit)); got != want {
				t.Errorf("the survivors are %s, want %s", got, want)
			}
		}
	})
}

// cpuTime reads a live process's time on the processor, in the kernel's ticks of 10 ms.
func (p *process) cpuTime() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	must(p.t, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))[12:14], " "), &user, &system)
	must(p.t, err)
	return (user + system) * 10 * time.Millisecond
}

func TestEightRanksOnOneCoreSleepWhileTheyWait(t *testing.T) {
	t.Parallel()
	var allowed unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	job := newEnsemble(t, 8)
	job.wrapper = []string{"taskset", "-c", fmt.Sprint(core)}
	others, late := job.startAll(8, "join many large sum close", 5, "join many large wait sum close")
	late.output.await(t, "waiting")
	used := func() (total time.Duration) {
		for _, p := range others {
			total += p.cpuTime()
		}
		return total
	}
	time.Sleep(200 * time.Millisecond)
	began, before := time.Now(), used()
	time.Sleep(2 * time.Second)
	spent, passed := used()-before, time.Since(began)
	if t.Logf("seven ranks spent %v of %v on waiting", spent, passed); spent > passed/5 {
		t.Fail()
	}
	release(late)
	wantSuccess(append(others, late)...)
}

// BenchmarkJoinOf64Processes includes their start and their end.
func BenchmarkJoinOf64Processes(b *testing.B) {
	for b.Loop() {
		ranks, _ := newEnsemble(b, 64).startAll(64, "join close", -1, "")
		wantSuccess(ranks...)
	}
}
