//go:build !linux

package shm

import (
	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/socket"
	"github.com/wasmlane/wasmlane/internal/budget"
)

// New returns nil: shared memory needs Linux.
func New(*socket.Reactor, *budget.Budget) hostfabric.Driver { return nil }
