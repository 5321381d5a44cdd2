package shm

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const socketPrefix = "wasmlane-"

// Host identifies the running kernel, or is empty where that is unknown. Only
// processes under one kernel can share memory.
var Host = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// Resolve returns where to dial a socket that a peer offers, given this node's
// socket directory. A peer can name no socket but one of this driver's.
func Resolve(offered, directory string) (address string, ok bool) {
	name, abstract := strings.CutPrefix(offered, "@")
	name = filepath.Base(name)
	switch {
	case !strings.HasPrefix(name, socketPrefix):
		return "", false
	case abstract:
		return "@" + name, true
	default:
		return filepath.Join(directory, name), directory != ""
	}
}
