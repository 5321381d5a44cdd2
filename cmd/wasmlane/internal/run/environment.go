package run

import (
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

const masterHost = "127.0.0.1"

// jobEnvironment is what all ranks get: this process's variables, and the job's as torchrun names them.
func jobEnvironment(ranks int, port string) []string {
	// A torchrun around this command would otherwise be taken for the ranks' launcher.
	inherited := slices.DeleteFunc(os.Environ(), func(assignment string) bool { return strings.HasPrefix(assignment, "TORCHELASTIC_") })
	size := strconv.Itoa(ranks)
	return append(inherited, "WORLD_SIZE="+size, "LOCAL_WORLD_SIZE="+size,
		"MASTER_ADDR="+masterHost, "MASTER_PORT="+port, "WASMLANE_JOB_ID="+rand.Text())
}

func rankEnvironment(number int) []string {
	return []string{"RANK=" + strconv.Itoa(number), "LOCAL_RANK=" + strconv.Itoa(number)}
}

// reservePort looks below the range that the kernel hands out, or another rank could be given
// the port before rank 0 listens. Holding the UDP port of the same number keeps other jobs off it.
func reservePort() (port string, reservation io.Closer, err error) {
	const first, count, attempts = 10000, 10000, 100
	for range attempts {
		port = strconv.Itoa(first + mathrand.IntN(count))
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
