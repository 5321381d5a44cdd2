// Package sdk is what a policy's author imports: the types that the hooks see
// and return, helpers for making plans, and the guest side of the ABI.
//
// A policy is a main package that calls [Register] from an init function. Build
// it with `wasmlane plugin build`, or:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o policy.wasm
//
// A hook owns its input and may keep it. Hooks are called one at a time. Their
// answers are advice: the host checks each, and uses none that fails.
//
// The package is linked into every guest, so it does without fmt and reflect.
package sdk
