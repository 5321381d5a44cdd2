package run

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// reservePort looks below the range that the kernel hands out, or another rank could be given
// the port before rank 0 listens. Holding the UDP port of the same number keeps other jobs off it.
func reservePort() (port string, reservation io.Closer, err error) {
	const first, count, attempts = 10000, 10000, 100
	for range attempts {
		port = strconv.Itoa(first + rand.IntN(count))
		if reservation, err = reserve(net.JoinHostPort(masterHost, port)); err == nil {
			return port, reservation, nil
		}
	}
	return "", nil, fmt.Errorf("find a port for rank 0: %w", err)
}

func reserve(address string) (io.Closer, error) {
	reservation, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		reservation.Close()
		return nil, err
	}
	listener.Close()
	return reservation, nil
}
