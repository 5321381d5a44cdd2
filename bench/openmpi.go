package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// openMPICommand runs openmpi/allreduce.c. Allowing only one transport makes true the lane that it is told to report.
func openMPICommand(s setting, options string) []string {
	transport := map[string]string{"shm": "vader", "tcp": "tcp --mca btl_tcp_if_include lo"}[s.lane]
	words := strings.Fields(fmt.Sprintf("mpirun -n %d --mca pml ob1 --mca btl self,%s %s", s.ranks, transport, options))
	if os.Geteuid() == 0 { // as in any new user namespace
		words = append(words, "--allow-run-as-root")
	}
	return slices.Concat(words, []string{*allreducePath, fmt.Sprint(s.size), fmt.Sprint(runLength.Seconds()), s.lane})
}
