package metering

import "fmt"

const (
	// leastCharge stands for the work of a call or a loop that has no code.
	leastCharge = 16
	// A function above longBody bytes is charged as it returns too. Otherwise a deep
	// stack of them, all paid in advance, could unwind for long without a report.
	longBody = 4 << 10
	// That many pairs of branches take as long to compile as one variable at one branch.
	branchPairs = 32
)

func (m *module) codeSection(r *reader) []byte {
	n := r.count("functions", maxFunctions)
	if int(n) != len(m.functions) {
		r.fail(ErrDamaged, "%d functions have %d bodies", len(m.functions), n)
	}
	out := appendU32(make([]byte, 0, len(r.data)+len(r.data)/8), n)
	var f function
	for i := 0; i < int(n) && r.err == nil; i++ {
		f = function{module: m, reader: reader{data: r.sized()}, out: f.out[:0], frames: f.frames[:0]}
		if f.rewrite(m.functions[i]); f.err != nil {
			r.adopt(fmt.Errorf("%w, at function %d", f.err, int(m.imports)+i))
		}
		out = appendSized(out, f.out)
	}
	return out
}

// A function is one body that is being rewritten.
type function struct {
	*module
	reader
	out []byte
	// frames are the open blocks. The first stands for the function itself.
	frames []frame
	// latest is the dispatch of the last loop that began, if it has one.
	latest *dispatch
	// entered is set once the charge for the whole body has been written.
	entered bool
	// previous holds where the last two instructions began, the latest first.
	previous [2]int
	// branches and calls count the places at which the compiler tracks variables.
	branches, calls int64
}

type frame struct {
	start int
	// weightAt is where in out a loop's charge awaits the loop's length, or zero.
	weightAt int
	dispatch *dispatch
}

// rewrite puts the body inside a block, so that every way out passes the code
// that gives its depth back.
func (f *function) rewrite(s signature) {
	f.within("bytes of code", int64(len(f.data)), maxBody)
	locals := int64(s.values)
	for range f.count("locals", maxLocals) {
		locals += int64(f.u32())
		f.valueType()
	}
	f.within("locals", locals, maxLocals)
	f.out = append(f.out, f.since(0)...)

	f.adjust(f.room(), opI32Sub, 1)
	f.out = append(append(f.out, opBlock), s.block...)
	f.frames = append(f.frames, frame{})
	for len(f.frames) > 0 && f.err == nil {
		start := f.pos
		f.instruction(len(f.data) + s.values)
		f.previous = [2]int{start, f.previous[0]}
	}
	if f.more() {
		f.fail(ErrUnsupported, "code follows the function's end")
	}
	if len(f.data) > longBody {
		f.charge(len(f.data))
	}
	f.adjust(f.room(), opI32Add, 1)
	f.out = append(f.out, opEnd)

	effort := (locals + int64(f.globals) + 1) * (f.branches + f.calls + 1)
	f.effort += effort + f.branches*f.branches/branchPairs
	f.within("branches", f.branches, maxBranches)
	f.within("variables times branches and calls", effort, maxFunctionEffort)
	f.within("steps of compiling in all", f.effort, maxModuleEffort)
}

func (f *function) instruction(bodyWeight int) {
	start := f.pos
	op := f.byte()
	// The body's charge waits for the first instruction that can branch. In a Go
	// guest that is a loop, and one charge then serves both.
	if !f.entered && op > opLoop && op <= opCallIndirect {
		f.entered = true
		f.charge(bodyWeight)
	}
	switch op {
	case opBlock, opIf, opLoop:
		f.open(op, start, bodyWeight)
		return
	case opEnd:
		f.close()
	case opBr:
		f.emit(opBr, f.shortcut(f.label()))
		return
	case opBrIf:
		f.label()
	case opBrTable:
		f.skipTable(start)
		for range f.count("branches", maxBranches) + 1 {
			f.label()
		}
	case opReturn:
		f.branches++
		f.emit(opBr, uint32(len(f.frames)-1))
		return
	case opCall:
		f.calls++
		f.emit(opCall, f.function(&f.reader))
		return
	case opCallIndirect:
		f.calls++
		f.index("type", len(f.types))
		f.index("table", 1)
	case opGlobalGet, opGlobalSet:
		f.index("global", int(f.globals))
	case opMisc:
		if f.skipMisc() && f.err == nil {
			f.bulk(f.since(start))
			return
		}
	default:
		f.skipImmediates(op)
	}
	f.out = append(f.out, f.since(start)...)
}

func (f *function) label() uint32 {
	f.branches++
	return f.index("label", len(f.frames))
}

func (f *function) open(op byte, start, bodyWeight int) {
	f.branches++
	f.skipBlockType(len(f.types))
	f.out = append(f.out, f.since(start)...)
	opened := frame{start: start}
	if op == opLoop {
		opened.dispatch = findDispatch(f.reader, start)
		f.latest = opened.dispatch
		if weightAt := f.charge(bodyWeight); f.entered {
			opened.weightAt = weightAt
		}
		f.entered = true
	}
	f.frames = append(f.frames, opened)
}

func (f *function) close() {
	closed := f.frames[len(f.frames)-1]
	f.frames = f.frames[:len(f.frames)-1]
	if closed.weightAt != 0 {
		appendSigned(f.out[:closed.weightAt], leastCharge+f.pos-closed.start)
	}
}

// constantAt returns the value of the instruction at pos, if that is an i32.const
// and is not negative.
func (f *function) constantAt(pos int) (int64, bool) {
	r := reader{data: f.data, pos: pos}
	if pos == 0 || r.byte() != opI32Const {
		return 0, false
	}
	v := r.signed()
	return v, v >= 0
}
