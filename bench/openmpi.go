package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// openMPICommand runs openmpi/allreduce.c. Allowing only the shared-memory transport makes true the lane that it reports.
func openMPICommand(s setting, options string) []string {
	words := strings.Fields(fmt.Sprintf("mpirun -n %d --mca pml ob1 --mca btl self,vader %s", s.ranks, options))
	if os.Geteuid() == 0 { // as in any new user namespace
		words = append(words, "--allow-run-as-root")
	}
	return slices.Concat(words, []string{*allreducePath, fmt.Sprint(s.size), fmt.Sprint(runLength.Seconds())})
}
