//go:build !(verbs && linux && cgo)

package verbs

import (
	"errors"

	"github.com/wasmlane/wasmlane/hostfabric/socket"
)

// Open fails in this build.
func Open(Settings, *socket.Reactor, func(lane string, err error)) (Fabric, error) {
	return nil, errors.New("this program was built without verbs: on Linux, install a C compiler and libibverbs-dev " +
		"(or rdma-core-devel), and build it with CGO_ENABLED=1 and -tags verbs")
}
