package shm

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// bindTime is far longer than a socket's file can exist before the socket is bound to it.
const bindTime = 10 * time.Second

// Listen listens on a Unix socket with a random name, in the given directory
// or, if that is empty, in the abstract namespace.
func (*Driver) Listen(directory string) (net.Listener, error) {
	// A directory may be shared with other kernels, whose live sockets look dead from here.
	kernel, _, _ := strings.Cut(Host(), "-")
	name := socketPrefix + kernel + "-" + rand.Text()[:17]
	if directory == "" {
		return net.Listen("unix", "@"+name)
	}
	if kernel != "" {
		removeOrphans(directory, socketPrefix+kernel+"-")
	}
	return net.Listen("unix", filepath.Join(directory, name))
}

// removeOrphans removes what it can of the sockets that killed nodes have left.
func removeOrphans(directory, prefix string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) || entry.Type() != fs.ModeSocket {
			continue
		}
		path := filepath.Join(directory, entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > bindTime && isOrphan(path) {
			_ = os.Remove(path)
		}
	}
}

// isOrphan asks with a datagram socket, which a live listener refuses as of the wrong type without ever hearing of it.
func isOrphan(path string) bool {
	conn, err := net.Dial("unixgram", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
