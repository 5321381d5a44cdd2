package baseline

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// serveEach serves one connection after another. The client notices a failure.
func serveEach(listener net.Listener, serve func(net.Conn)) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		serve(conn)
		conn.Close()
	}
}

func serveEcho(listener net.Listener, size int) error {
	buffer := make([]byte, size)
	return serveEach(listener, func(conn net.Conn) {
		for err := error(nil); err == nil; {
			if _, err = io.ReadFull(conn, buffer); err == nil {
				_, err = conn.Write(buffer)
			}
		}
	})
}

func socketLatency(address string, payload []byte, d time.Duration) (Result, error) {
	conn, err := net.Dial("unix", address)
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	answer := make([]byte, len(payload))
	return timeTrips(d, 2, func() error {
		_, err := conn.Write(payload)
		if err == nil {
			_, err = io.ReadFull(conn, answer)
		}
		return err
	})
}

// serveSink reads to the end, and then says how many messages there were.
func serveSink(listener net.Listener, size int) error {
	buffer := make([]byte, size)
	return serveEach(listener, func(conn net.Conn) {
		for n := uint64(0); ; n++ {
			if _, err := io.ReadFull(conn, buffer); err != nil {
				_ = binary.Write(conn, binary.LittleEndian, n)
				return
			}
		}
	})
}

func socketRate(address string, payload []byte, d time.Duration) (Result, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	var sent, confirmed uint64
	start := time.Now()
	for ; err == nil && (sent%64 != 0 || time.Since(start) < d); sent++ {
		_, err = conn.Write(payload)
	}
	if err == nil {
		err = conn.CloseWrite()
	}
	if err == nil {
		err = binary.Read(conn, binary.LittleEndian, &confirmed)
	}
	if err == nil && confirmed != sent {
		err = fmt.Errorf("%d messages were sent and %d confirmed", sent, confirmed)
	}
	return Result{Messages: float64(confirmed) / time.Since(start).Seconds()}, err
}
