// Package interop holds tests of other projects' code running over Wasmlane.
// It is a module of its own, so that users of the library never require that code.
// Run them with make test-interop.
package interop
