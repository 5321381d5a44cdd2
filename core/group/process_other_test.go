//go:build !linux

package group

// play is never called: the tests with real processes need Linux.
func play(string) int { return 1 }
