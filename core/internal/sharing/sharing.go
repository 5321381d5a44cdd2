// Package sharing gives package group what it needs of an endpoint's shared memory and a stream's window, and users do not.
package sharing

import (
	"context"
	"net"
)

// An Endpoint is a core.Endpoint as the links of a group see it.
type Endpoint interface {
	// SharesMemory reports whether the traffic goes by shared memory. That lane joins
	// a moment after Dial returns, so it waits until the attempt or ctx has ended.
	SharesMemory(ctx context.Context) bool
	// CountInPlace adds bytes that passed to the peer through a mapped region to what that lane has sent.
	CountInPlace(bytes int)
}

// Of returns the endpoint of a core.Stream. Package core sets it.
var Of func(stream net.Conn) Endpoint

// Room returns how much a core.Stream's Write can take without waiting for its reader. Package core sets it.
var Room func(stream net.Conn) int
