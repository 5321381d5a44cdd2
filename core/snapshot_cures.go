package core

import (
	"slices"
	"strings"
)

// CureFor returns a hint at what to do about a failure, or nothing if none is known.
// It takes text, such as an error's or the Reason of a lane or device, because a
// failure at a peer arrives only as that.
func CureFor(failure string) string {
	for _, c := range cures {
		if slices.ContainsFunc(c.signs, func(sign string) bool { return strings.Contains(failure, sign) }) {
			return c.cure
		}
	}
	return ""
}

// cures is searched in order, so a cause stands before the errors that wrap it.
var cures = []struct {
	signs []string
	cure  string
}{
	// Credentials and versions
	{[]string{"chmod 600"}, "Make the key file private with chmod 600."},
	{[]string{"hex digits"}, "Set WASMLANE_KEY, or fill the key file, with the output of `wasmlane keygen`."},
	{[]string{ErrKeyMismatch.Error()}, "Give both nodes the same key: set WASMLANE_KEY on each, or copy the key file. " +
		"A node that uses Config.TLS takes a certificate, and no key."},
	{[]string{"certificate"}, "Check that each node's certificate is in date and signed by a CA that the other trusts, " +
		"and that the listener's names the host that was dialled."},
	{[]string{"no Config.AdminToken", "admin token is not"}, "Set Config.AdminToken in the node's program, and present the same token."},
	{[]string{ErrVersion.Error(), "rings of different sizes"}, "Build both programs with the same release of Wasmlane."},
	{[]string{"not a Wasmlane node"}, "Something else uses that port. Use the address that the node's Listen returned, not its dashboard's."},

	// Settings
	{[]string{"is not a setting"}, "Correct the variable's name, or unset it."},
	{[]string{"Limits.SharedMemory"}, "Raise WASMLANE_MAX_SHM on the node that ran out: each local peer takes 2 MiB."},
	{[]string{"Limits.Endpoints", "takes no more endpoints"}, "Close endpoints that are done with, or raise WASMLANE_MAX_ENDPOINTS on the listening node."},
	{[]string{"Limits.Handshakes"}, "Find what connects without finishing its handshake. If many peers start at once, raise WASMLANE_MAX_HANDSHAKES."},

	// The machine
	{[]string{"locked-memory limit"}, "Raise the locked-memory limit: `ulimit -l unlimited`, " +
		"LimitMEMLOCK=infinity for systemd, or --ulimit memlock=-1 for Docker."},
	{[]string{"too many open files"}, "Raise the hard limit on open files: `ulimit -Hn`, or LimitNOFILE for systemd."},
	{[]string{"another network namespace", "has no SocketDir"}, "Mount one directory into both containers, and set WASMLANE_SOCKET_DIR to it in each."},
	{[]string{"listen unix", "dial unix"}, "Set WASMLANE_SOCKET_DIR to a directory with a short path that exists, and that both nodes' users may write to."},
	{[]string{"create shared memory", "map shared memory"}, "Give the process more memory, lift `ulimit -v` and `ulimit -f`, and let it call memfd_create."},
	{[]string{"address already in use"}, "Stop the process that has the port, or listen on another."},
	{[]string{"the interface is down", "the interface has no"}, "If it is meant to carry traffic, bring it up with a link and an address."},

	// RDMA
	{[]string{"built without verbs"}, "Use a build with -tags verbs, or take verbs out of WASMLANE_LANES and Config.Lanes."},
	{[]string{"there is no RDMA device"}, "Load the device's kernel driver and install its rdma-core provider, or take verbs out of WASMLANE_LANES."},
	{[]string{", not active", "went down or changed"}, "Check the port's cable and, for InfiniBand, the subnet manager. `ibv_devinfo` shows its state."},
	{[]string{"no RoCE v2 GID", "GID table has no entry"}, "Give the port's interface an IP address, and unset WASMLANE_VERBS_GID_INDEX. `ibv_devinfo -v` lists the GIDs."},
	{[]string{"no round trip from"}, "Try the same two ports with ibv_rc_pingpong. WASMLANE_VERBS_GID_INDEX picks another address."},

	// The network and its lanes
	{[]string{"bad address"}, "Give a host and a port, such as 10.0.0.7:7400."},
	{[]string{"no such host", "server misbehaving"}, "Check the host's name, or use its IP address."},
	{[]string{"another process answers", "it has ended the session"}, "The peer restarted or gave the endpoint up. Dial again; a core.Client does so by itself."},
	{[]string{"its process exited"}, "Look in the peer's log, and in dmesg for the out-of-memory killer. A peer that means to exit should call Close first."},
	{[]string{"connection refused", "actively refused"}, "Nothing listens there. Start the node, and check its port. " +
		"A node that listens on 127.0.0.1 is out of reach of other hosts and containers."},
	{[]string{"no route to host", "network is unreachable"}, "Check the address, the routes to it (`ip route get`) and any firewall."},
	{[]string{"no answer to the handshake"}, "The port is open but silent. Check that it is a Wasmlane node's, and that the process is not stopped or overloaded."},
	{[]string{"i/o timeout", "before the peer answered"}, "Nothing answers. Check that the host is up, that no firewall drops the port, and that the process is not stopped."},
	{[]string{"no lane has worked for"}, "Check the peer and the network. To outlast longer outages, raise WASMLANE_SESSION_TIMEOUT on both nodes."},
	{[]string{"no answer for"}, "Check the link, and whether the peer is stopped or overloaded. If such pauses are normal, raise WASMLANE_LANE_TIMEOUT."},
	{[]string{"settings do not allow", ErrNoLane.Error()}, "To use a kind of lane, name it in WASMLANE_LANES or Config.Lanes on both nodes."},

	// Policies and programs
	{[]string{"was rolled back", " hook: "}, "The node has fallen back on another policy. Mend this one; `wasmlane plugin check` and `wasmlane plugin replay` try it offline."},
	{[]string{"calls have waited"}, "See the peer with `wasmlane status`: a handler may be blocked, or a receive or read missing."},
	{[]string{ErrUnknownHandler.Error(), ErrUnknownMethod.Error(), ErrNoListener.Error()}, "Have the receiving node register it before it calls Listen, under the id or name that the sender uses."},
	{[]string{ErrHandlerPanic.Error()}, "Mend the handler. Its own node's log says where it panicked."},
	{[]string{ErrTooLarge.Error()}, "Send less at once. For a message or a call, WASMLANE_MAX_MESSAGE at the receiver sets the limit."},
	{[]string{ErrBudget.Error()}, "Slow the sender down, or raise the limit whose budget is full."},
	{[]string{ErrProtocol.Error()}, "The peer sent bytes that no correct node sends. Look for a proxy that alters traffic, or for memory corruption in the peer."},
	{[]string{"before it confirmed all"}, "The last messages may be lost. Call Flush before the peer is told that it may close."},
	{[]string{"connection reset", "broken pipe", "EOF", "the peer closed the lane", "reported the lane down"}, "The connection was cut. An open endpoint connects again by itself; " +
		"if it recurs, look for a firewall, proxy or health check between the nodes."},
}
