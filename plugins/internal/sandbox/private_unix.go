//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// private reports whether only this user can change dir.
func private(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode().Perm()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
