//go:build !linux

package doctor

// judgeKernel has nothing to find: TCP, the only lane here, needs no rights.
func judgeKernel(bool) []finding { return nil }
