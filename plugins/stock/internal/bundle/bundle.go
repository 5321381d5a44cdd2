// Package bundle lets all the stock policies share one module, nearly all of
// which is the Go runtime. The module's data holds Slot, and writing a policy's
// name over that makes it a module of that policy alone.
package bundle

// Slot is longer than any name, which is padded with spaces to fill it.
const Slot = "<the name of the stock policy goes here>"
