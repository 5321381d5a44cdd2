//go:build netns

package core

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
)

// capture records the packets on all of an isolated test's links.
func capture(t *testing.T) *logBook {
	packets := &logBook{}
	tcpdump := exec.Command("tcpdump", "-i", "any", "-Z", "root", "--immediate-mode", "-B", "65536", "-U", "-w", "-")
	tcpdump.Stdout = packets
	notes, err := tcpdump.StderrPipe()
	must(t, err)
	must(t, tcpdump.Start())
	t.Cleanup((&process{Cmd: tcpdump}).kill)
	for lines := bufio.NewScanner(notes); !strings.Contains(lines.Text(), "listening on"); {
		if !lines.Scan() {
			t.Fatal("tcpdump did not start")
		}
	}
	return packets
}

func TestNetnsLanesThatLeaveTheHostAreEncrypted(t *testing.T) {
	const marker, lastPacket = "a secret in the clear.", "the end of the capture"
	for name, c := range map[string]struct {
		near, far Encryption
		visible   bool
	}{
		"by default":          {},
		"never at the client": {near: EncryptNever},
		"never at the server": {far: EncryptNever},
		"never at both":       {near: EncryptNever, far: EncryptNever, visible: true},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t, func(t *testing.T) {
				startFarHost(t, ":7400", 2, "WASMLANE_ENCRYPTION="+string(c.far))
				packets := capture(t)
				// The name crosses in the handshake, which is never in the clear.
				e := dial(t, openNode(t, Config{Encryption: c.near, Name: "a private name"}), farAddress)
				awaitLanes(t, e, 2)
				for _, copies := range []int{1, 20_000} {
					request := bytes.Repeat([]byte(marker), copies)
					reply, err := e.Call(soon(t), "ping", request)
					must(t, same(err, reply, request))
				}
				sendDatagram(t, lastPacket)
				eventually(t, "the capture to catch up", func() bool { return packets.count(lastPacket) > 0 })

				size, seen := len(packets.String()), packets.count(marker)
				t.Logf("%d bytes captured, with the marker %d times", size, seen)
				if size < 2*20_000*len(marker) || seen > 0 != c.visible || packets.count("a private name") > 0 {
					t.Errorf("want all the traffic, and the marker visible: %v", c.visible)
				}
				for _, name := range []string{"tcp/near0", "tcp/near1"} {
					if lane := laneNamed(e, name); lane.Encrypted == c.visible || lane.BytesSent < 1000 {
						t.Errorf("%+v", lane)
					}
				}
			})
		})
	}
}

func sendDatagram(t *testing.T, text string) {
	conn, err := net.Dial("udp", farAddress)
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, text)
}
