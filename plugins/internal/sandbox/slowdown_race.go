//go:build race

package sandbox

// slowdown stretches the time budgets, because the race detector slows the
// listener that runs at each of a guest's function calls.
const slowdown = 10
