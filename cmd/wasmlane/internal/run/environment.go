package run

import (
	"crypto/rand"
	"os"
	"slices"
	"strconv"
	"strings"
)

const masterHost = "127.0.0.1"

// jobEnvironment is what all ranks get: this process's variables, and the job's as torchrun names them.
func jobEnvironment(ranks int, port string) []string {
	// A torchrun around this command would otherwise be taken for the ranks' launcher.
	inherited := slices.DeleteFunc(os.Environ(), func(assignment string) bool { return strings.HasPrefix(assignment, "TORCHELASTIC_") })
	size := strconv.Itoa(ranks)
	return append(inherited, "WORLD_SIZE="+size, "LOCAL_WORLD_SIZE="+size,
		"MASTER_ADDR="+masterHost, "MASTER_PORT="+port, "WASMLANE_JOB_ID="+rand.Text())
}

func rankEnvironment(number int) []string {
	return []string{"RANK=" + strconv.Itoa(number), "LOCAL_RANK=" + strconv.Itoa(number)}
}
