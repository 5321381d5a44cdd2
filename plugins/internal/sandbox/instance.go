package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/wasmlane/wasmlane/sdk/abi"
)

// leastInputBuffer is enough for most inputs, so that a guest is seldom asked for more.
const leastInputBuffer = 4 << 10

// An Instance is a running guest. It takes one caller at a time.
type Instance struct {
	meter  *meter
	output output

	module       api.Module
	buffer, call api.Function
	// inputAt and inputSize locate the guest's buffer for inputs.
	inputAt, inputSize uint32
	stack              [2]uint64
}

// Start makes an instance and runs its start functions. Each line that the guest
// prints goes to printLine, made printable.
func (m *Module) Start(printLine func(string)) (*Instance, error) {
	in := &Instance{meter: newMeter(), output: output{printLine: printLine}}
	// Without WithSysNanosleep a sleep returns at once, so a guest cannot block.
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithStdout(&in.output).WithStderr(&in.output).
		WithSysWalltime().WithSysNanotime().WithRandSource(rand.Reader)

	in.meter.offers = startOffers
	defer func() { in.meter.offers = 0 }()
	var version uint64
	err := in.run(startTime, func() error {
		ctx := experimental.WithMemoryAllocator(in.meter.ctx, experimental.MemoryAllocatorFunc(func(initial, limit uint64) experimental.LinearMemory {
			defer in.meter.offerCore()
			return newMemory(initial, limit)
		}))
		module, err := m.runtime.InstantiateModule(ctx, m.code, config)
		if err != nil {
			return err
		}
		in.meter.offerCore()
		in.module = module
		if initialize := module.ExportedFunction("_initialize"); initialize != nil {
			if _, err := initialize.Call(in.meter.ctx); err != nil {
				return err
			}
		}
		err = module.ExportedFunction(abi.ExportVersion).CallWithStack(in.meter.ctx, in.stack[:])
		version = in.stack[0]
		return err
	})
	if err != nil {
		err = fmt.Errorf("it failed to start: %w; its start-up code must finish quickly and return", err)
	} else {
		err = in.link(m, uint32(version))
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Instance) link(m *Module, version uint32) error {
	if version != abi.Version {
		return fmt.Errorf("it is built for ABI version %d and this host has version %d; rebuild it with this release's SDK, or upgrade the host", version, abi.Version)
	}
	exports := m.code.ExportedFunctions()
	if err := cmp.Or(checkFunction(exports, abi.ExportBuffer, 1), checkFunction(exports, abi.ExportCall, 2)); err != nil {
		return fmt.Errorf("%w; follow docs/abi.md", err)
	}
	in.buffer, in.call = in.module.ExportedFunction(abi.ExportBuffer), in.module.ExportedFunction(abi.ExportCall)
	return nil
}

// Call runs one hook. The answer is a view of the guest's memory, valid until the
// next call. After an error the instance is good only for Close.
func (in *Instance) Call(hook abi.Hook, input []byte) ([]byte, error) {
	memory, size := in.module.Memory(), uint32(len(input))
	err := in.run(HookTime, func() error {
		if size > in.inputSize {
			in.inputSize = max(size, leastInputBuffer)
			in.stack[0] = uint64(in.inputSize)
			if err := in.buffer.CallWithStack(in.meter.ctx, in.stack[:]); err != nil {
				return err
			}
			in.inputAt = uint32(in.stack[0])
		}
		if in.inputAt == 0 || !memory.Write(in.inputAt, input) {
			return fmt.Errorf("%s gave no room for %d bytes of input", abi.ExportBuffer, size)
		}
		in.stack = [2]uint64{uint64(hook), uint64(size)}
		return in.call.CallWithStack(in.meter.ctx, in.stack[:])
	})
	if err != nil {
		return nil, err
	}
	at := uint32(in.stack[0])
	if size, ok := memory.ReadUint32Le(at); ok && at != 0 && size <= abi.MaxAnswer-4 {
		if answer, ok := memory.Read(at, 4+size); ok {
			return answer, nil
		}
	}
	return nil, fmt.Errorf("bad answer: no record of at most %d bytes at address %#x", abi.MaxAnswer, at)
}

// run runs guest within its budgets, and puts a failure into one line of words.
func (in *Instance) run(limit time.Duration, guest func() error) error {
	in.meter.reset(limit)
	err := guest()
	lastWords := in.output.finish()
	if err == nil {
		return nil
	}
	for _, budget := range []error{errDepth, errRequest} {
		if errors.Is(err, budget) {
			return budget
		}
	}
	switch exit, exited := errors.AsType[*sys.ExitError](err); {
	case errors.Is(err, errTime):
		return fmt.Errorf("%w after %v", errTime, limit)
	case strings.HasSuffix(lastWords, "out of memory"):
		return fmt.Errorf("%w: more than %d MiB of memory", ErrBudget, maxMemory>>20)
	case lastWords != "":
		return errors.New(lastWords)
	case exited:
		return fmt.Errorf("exited with status %d", exit.ExitCode())
	}
	cause, _, _ := strings.Cut(err.Error(), "\n") // A stack trace follows.
	return errors.New(printable(cause))
}

// Close frees the instance's memory.
func (in *Instance) Close() {
	if in.module != nil {
		_ = in.module.Close(context.Background()) // It has no files that could fail to close.
	}
}
