package pinned

import (
	"strings"
	"testing"

	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/sdktest"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func TestSelect(t *testing.T) {
	type labels = map[string]string
	byRole := sdk.Params{"label": "role", "Pin.Backup": "eth1", "default": "tcp/eth0"}
	for name, c := range map[string]struct {
		params       sdk.Params
		node, peer   labels
		want, reason string
	}{
		"no label":          {nil, nil, nil, "shm", "no pin"},
		"a kind":            {nil, nil, labels{"lane": " TCP\n"}, "tcp/eth0 tcp/eth0 tcp/eth1", "TCP"},
		"the node's label":  {nil, labels{"lane": "tcp/eth1"}, nil, "tcp/eth1", "eth1"},
		"the peer's wins":   {nil, labels{"lane": "eth1"}, labels{"lane": "eth0"}, "tcp/eth0", "eth0"},
		"a list, in order":  {nil, nil, labels{"lane": "eth1, tcp"}, "tcp/eth1 tcp/eth1 tcp/eth0", "eth1"},
		"a missing lane":    {nil, nil, labels{"lane": strings.Repeat("\x00", 4000)}, "shm", "not available"},
		"a value's pin":     {byRole, nil, labels{"role": "backup"}, "tcp/eth1", "eth1"},
		"a value with none": {byRole, nil, labels{"role": "shm"}, "tcp/eth0", "eth0"},
	} {
		h := sdktest.New(t, Policy())
		h.Start(sdk.Start{Params: c.params})
		in := situation.Local(situation.TCP("eth0"), situation.TCP("eth1"), situation.SHM())
		in.Labels, in.Peer.Labels = c.node, c.peer
		plan := h.Select(in)
		got := plan.Ordered
		for _, rule := range plan.Rules {
			for _, share := range rule.Bulk {
				got += " " + share.Lane
			}
		}
		if got != c.want || !strings.Contains(plan.Reason, c.reason) {
			t.Errorf("%s: %+v", name, plan)
		}
	}
}
