package perf

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"

	"github.com/spf13/cobra"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/flags"
	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/policyarg"
	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/plugins/stock"
	"github.com/wasmlane/wasmlane/sdk"
)

// nodeOptions say how a client or a server opens its node.
type nodeOptions struct {
	lane    string
	encrypt bool
	policy  string
	profile cpuProfile
	// adminToken is set only for `perf serve`.
	adminToken string
}

func (o *nodeOptions) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(flags.Choice(&o.lane, sdk.KindSHM, sdk.KindTCP, sdk.KindVerbs), "lane", "use only this kind of lane (default: the policy picks)")
	f.BoolVar(&o.encrypt, "encrypt", false, "encrypt TCP lanes on loopback too")
	policyarg.AddFlag(cmd, &o.policy, "load this wasm policy (default: the stock one, as wasm)")
	f.Var(flags.Text(&o.profile.path, "FILE"), "cpuprofile", "write a CPU profile here, and the peer's to FILE.peer")
	f.Lookup("cpuprofile").Hidden = true
}

// peerArgs are the arguments that give a peer process the same settings.
// A server answers on the kinds of lane that its client allows, of which only verbs must be turned on.
func (o *nodeOptions) peerArgs() []string {
	args := []string{"perf", "peer"}
	if o.lane == sdk.KindVerbs {
		args = append(args, "--lane", o.lane)
	}
	if o.encrypt {
		args = append(args, "--encrypt")
	}
	if o.policy != "" {
		args = append(args, "--policy", o.policy)
	}
	if o.profile.path != "" {
		args = append(args, "--cpuprofile", o.profile.path+".peer")
	}
	return args
}

// open returns a node with its policy loaded, and starts the profile.
// A nil key selects the user's own.
func (o *nodeOptions) open(ctx context.Context, name string, key []byte) (*core.Node, error) {
	// All that am_lat has in flight may wait in the queue of replies.
	config := core.Config{Name: name, Key: key, AdminToken: o.adminToken, Limits: core.Limits{Replies: 2 * maxBuffers}}
	if o.lane != "" {
		config.Lanes = []string{o.lane}
	}
	if o.encrypt {
		config.Encryption = core.EncryptAlways
	}
	node, err := core.Open(config)
	if err != nil {
		return nil, err
	}
	if err = o.loadPolicy(ctx, node); err == nil {
		// Otherwise the compiler's garbage would be collected during a measurement.
		debug.FreeOSMemory()
		err = o.profile.start()
	}
	if err != nil {
		node.Close()
		return nil, err
	}
	return node, nil
}

func (o *nodeOptions) loadPolicy(ctx context.Context, node *core.Node) error {
	name, read := o.policy, policyarg.Read
	if name == "" {
		name, read = stock.Default, stock.Wasm
	}
	wasm, err := read(name)
	if err == nil {
		err = node.LoadPolicy(ctx, wasm)
	}
	if err != nil {
		return fmt.Errorf("policy %s: %w", name, err)
	}
	return nil
}

// A cpuProfile does nothing unless it has a path.
type cpuProfile struct {
	path string
	file *os.File
}

func (p *cpuProfile) start() (err error) {
	if p.path == "" {
		return nil
	}
	if p.file, err = os.Create(p.path); err != nil {
		return err
	}
	return pprof.StartCPUProfile(p.file)
}

func (p *cpuProfile) stop() {
	if p.file != nil {
		pprof.StopCPUProfile()
		p.file.Close()
	}
}
