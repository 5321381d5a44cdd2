package verbs

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func gid(index int, address string) GID {
	return GID{Index: index, Address: netip.MustParseAddr(address)}
}

func port(device string, addresses ...string) Port {
	p := Port{Device: device, Number: 1}
	for i, address := range addresses {
		p.GIDs = append(p.GIDs, gid(i, address))
	}
	return p
}

func TestGIDsAreChosenByTypeAndAddress(t *testing.T) {
	v1 := func(g GID) GID { g.RoCEv1 = true; return g }
	table := []GID{v1(gid(0, "fe80::1")), gid(1, "fe80::1"), gid(5, "2001:db8::1"), v1(gid(8, "192.0.2.1")), gid(9, "192.0.2.1")}
	for name, c := range map[string]struct {
		settings Settings
		table    []GID
		want     []int
		unusable string
	}{
		"routed ones first":    {table: table, want: []int{9, 5, 1}},
		"unassigned entries":   {table: []GID{gid(0, "fe80::2:c903:0:1"), gid(1, "fe80::"), gid(2, "fe80::")}, want: []int{0}},
		"an index":             {settings: Settings{GIDIndex: new(8)}, table: table, want: []int{8}},
		"an index in a gap":    {settings: Settings{GIDIndex: new(3)}, table: table, unusable: "no entry 3"},
		"only RoCE v1":         {table: table[:1], unusable: "no RoCE v2 GID"},
		"another device":       {settings: Settings{Devices: []string{"mlx5_1"}}, table: table, unusable: "only mlx5_1"},
		"another port":         {settings: Settings{Devices: []string{"mlx5_0:2"}}, table: table, unusable: "only mlx5_0:2"},
		"this port, in a case": {settings: Settings{Devices: []string{"x", "MLX5_0:1"}}, table: table[1:2], want: []int{1}},
	} {
		p := Port{Device: "mlx5_0", Number: 1}
		c.settings.judge(&p, slices.Clone(c.table))
		var got []int
		for _, g := range p.GIDs {
			got = append(got, g.Index)
		}
		if !slices.Equal(got, c.want) || !strings.Contains(p.Unusable, c.unusable) || (p.Unusable == "") != (c.unusable == "") {
			t.Errorf("%s: GIDs %v, unusable %q", name, got, p.Unusable)
		}
	}
}

func TestPortsArePairedByAddress(t *testing.T) {
	infiniBand := func(p Port) Port { p.InfiniBand = true; return p }
	rails := []Port{port("a", "10.0.1.5", "fe80::5"), port("b", "10.0.2.5", "fe80::6")}
	subnet := []Port{infiniBand(port("a", "fe80::2:c903:0:1")), infiniBand(port("b", "fe80::2:c903:0:fe"))}
	for name, c := range map[string]struct {
		ours   []Port
		theirs Port
		turn   int
		want   string
	}{
		"by subnet":             {rails, port("a", "10.0.2.9", "fe80::5"), 0, "verbs/b verbs/a"},
		"link-local, at a push": {rails, port("a", "2001:db8::1", "fe80::6"), 0, "verbs/b verbs/a"},
		"one subnet":            {subnet, infiniBand(port("x", "fe80::2:c903:0:ff")), 0, "verbs/a verbs/b"},
		"one subnet, in turn":   {subnet, infiniBand(port("y", "fe80::2:c903:0:2")), 1, "verbs/b verbs/a"},
		"another link layer":    {subnet[:1], port("a", "fe80::1"), 0, "at this node: verbs/a: it has no address of the peer's kind"},
		"no port":               {[]Port{{Unusable: "none"}}, rails[0], 0, "at this node: verbs: none"},
	} {
		lanes, reason := Reaching(c.ours, Offers([]Port{c.theirs})[0], c.turn)
		if got := strings.Join(lanes, " ") + reason; got != c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func FuzzPeersAddresses(f *testing.F) {
	f.Add("roce/10.0.0.1 ib/fe80::1%eth0 roce/ /")
	f.Fuzz(func(t *testing.T, text string) {
		ours, theirs := port("a", "10.0.1.5", "2001:db8::1", "fe80::5").addresses(), strings.Fields(text)
		if i, j, score := closest(ours, theirs); score > 0 && nearness(theirs[j], ours[i]) != score {
			t.Fatalf("the two sides disagree on %s and %s", ours[i], theirs[j])
		}
	})
}
