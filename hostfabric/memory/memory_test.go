package memory_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/wasmlane/wasmlane/hostfabric"
	"github.com/wasmlane/wasmlane/hostfabric/fabrictest"
	"github.com/wasmlane/wasmlane/hostfabric/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// This also covers the emulated sockets that TCP uses outside Linux.
func TestConformance(t *testing.T) {
	fabrictest.Run(t, &memory.Network{}, "a:1", hostfabric.Options{})
}

func TestConformanceWithACard(t *testing.T) {
	fabrictest.Run(t, &memory.Network{Card: &memory.Card{}}, "a:1", hostfabric.Options{})
}

func TestCutAfterStrikesAtTheByte(t *testing.T) {
	network := &memory.Network{}
	from, to := fabrictest.Connect(t, network, "a:1", hostfabric.Options{})
	wire := network.Wires()[0]
	wire.CutAfter(memory.ToListener, 4+5+4+4)
	if err := from.Send(hostfabric.Frame{Head: []byte("whole")}, hostfabric.Frame{Head: []byte("short")}); err != nil {
		t.Fatal(err)
	}
	if frame, err := to.Receive(); string(frame) != "whole" || err != nil {
		t.Fatalf("first frame = %q, %v", frame, err)
	}
	if frame, err := to.Receive(); err == nil || !wire.WasCut() {
		t.Fatalf("a frame that lacks its last byte came as %q; cut: %v", frame, wire.WasCut())
	}
}
