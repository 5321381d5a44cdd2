// Package verbs carries frames and moves over reliable-connected RDMA queue pairs.
// It needs Linux, cgo, libibverbs and the build tag "verbs"; without them Open
// says so. Only the choice of ports and GIDs builds everywhere.
//
// The two sides of a lane trade their queue pairs' addresses over an authenticated
// TCP link, prove the path with an RDMA read, and drop the link. Sends and receives
// then make a byte stream with credit of its own, which package tcp cuts into frames.
//
// All lanes on a port share one device: its receive queue, its completion queue and
// their buffers. Whoever polls one lane sorts the completions of all, so a lane that
// nobody reads holds no shared buffer. A device is open while it has lanes.
//
// The peer is not trusted with more than its Places, which are hard to guess. The
// network is: nothing on it is encrypted.
//
// Lock order: fabric.mu, device.life, device.mu, then pins.mu.
package verbs
