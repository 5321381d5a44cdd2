//go:build !unix

package sandbox

// private relies on Windows keeping other users out of a user's cache directory.
func private(string) bool { return true }
