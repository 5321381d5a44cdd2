//go:build linux

package main

import (
	"os"
	"strings"
)

func Example() {
	// A key of its own keeps the test away from the user's key file.
	if err := os.Setenv("WASMLANE_KEY", strings.Repeat("5a", 32)); err != nil {
		panic(err)
	}
	main()
	// Output:
	// hello, world
	// it came over shm
}
