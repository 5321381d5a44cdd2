package metering

const sectionCustom = 0

// sectionOrder lists the sections as a module must. An extended one gains items,
// and so is written even if the module had none.
var sectionOrder = []struct {
	id       byte
	name     string
	extended bool
	rewrite  func(*module, *reader) []byte
}{
	{1, "type", true, (*module).typeSection},
	{2, "import", true, (*module).importSection},
	{3, "function", false, (*module).functionSection},
	{4, "table", false, (*module).tableSection},
	{5, "memory", false, (*module).plainSection},
	{6, "global", true, (*module).globalSection},
	{7, "export", false, (*module).exportSection},
	{8, "start", false, (*module).startSection},
	{9, "element", false, (*module).elementSection},
	{12, "data count", false, (*module).dataCountSection},
	{10, "code", false, (*module).codeSection},
	{11, "data", false, (*module).dataSection},
}

// The kinds of import and export that the rewriting affects.
const (
	kindFunction = 0
	kindGlobal   = 3
)

// A module is what the sections so far have said. Its counts leave out what the
// rewriting adds, so checking an index against them keeps the additions private.
type module struct {
	types   []signature
	imports uint32
	// functions holds the signatures of those that have code.
	functions []signature
	globals   uint32
	effort    int64
	// numberedData says that code may name data segments.
	numberedData bool
}

type signature struct {
	values int
	// block is the type of a block that gives the same results.
	block []byte
}

// The added globals follow the module's own.
func (m *module) fuel() uint32 { return m.globals }
func (m *module) room() uint32 { return m.globals + 1 }

// These two hold a bulk instruction's operands for a moment.
func (m *module) operand() uint32     { return m.globals + 2 }
func (m *module) destination() uint32 { return m.globals + 3 }

// function reads a function's index, and returns it moved past the added import.
func (m *module) function(r *reader) uint32 {
	i := r.index("function", int(m.imports)+len(m.functions))
	if i >= m.imports {
		i++
	}
	return i
}

func (m *module) typeSection(r *reader) []byte {
	valueTypes := func(what string) []byte {
		n := r.count(what, maxValues)
		start := r.pos
		for range n {
			r.valueType()
		}
		return r.since(start)
	}
	n := r.count("types", maxTypes)
	start := r.pos
	total, added := n+1, []byte{typeFunc, 2, typeI32, typeI32, 1, typeI32}
	for range n {
		if form := r.byte(); form != typeFunc {
			r.fail(ErrUnsupported, "type form %#x is not supported", form)
		}
		params, results := valueTypes("parameters"), valueTypes("results")
		s := signature{values: len(params) + len(results), block: results}
		if len(results) == 0 {
			s.block = []byte{typeNone}
		} else if len(results) > 1 {
			s.block = appendSigned(nil, int(total))
			total, added = total+1, appendSized(append(added, typeFunc, 0), results)
		}
		m.types = append(m.types, s)
	}
	return append(append(appendU32(nil, total), r.since(start)...), added...)
}

func (m *module) importSection(r *reader) []byte {
	m.imports = r.count("imports", maxImports)
	start := r.pos
	for range m.imports {
		if from, name := r.sized(), r.sized(); r.byte() != kindFunction {
			r.fail(ErrUnsupported, "it imports %.64q from %.64q, but this host offers only functions", name, from)
		}
		r.index("type", len(m.types))
	}
	out := append(appendU32(nil, m.imports+1), r.since(start)...)
	out = appendSized(appendSized(out, []byte(ImportModule)), []byte(ImportName))
	return appendU32(append(out, kindFunction), uint32(len(m.types)))
}

func (m *module) functionSection(r *reader) []byte {
	for range r.count("functions", maxFunctions) {
		if i := r.index("type", len(m.types)); r.err == nil {
			m.functions = append(m.functions, m.types[i])
		}
	}
	return r.data
}

func (m *module) tableSection(r *reader) []byte {
	for range r.count("tables", 1) {
		r.valueType()
		hasMaximum := r.byte() != 0
		r.within("table entries", int64(r.u32()), maxTable)
		if hasMaximum {
			r.u32()
		}
	}
	return r.data
}

func (m *module) plainSection(r *reader) []byte { return r.rest() }

func (m *module) globalSection(r *reader) []byte {
	m.globals = r.count("globals", maxGlobals)
	added := []int{Slice, MaxDepth, 0, 0}
	out := appendU32(nil, m.globals+uint32(len(added)))
	for range m.globals {
		out = m.constant(append(out, r.valueType(), r.byte()), r)
	}
	const mutable = 1
	for _, initial := range added {
		out = append(appendSigned(append(out, typeI32, mutable, opI32Const), initial), opEnd)
	}
	return out
}

func (m *module) exportSection(r *reader) []byte {
	n := r.count("exports", maxExports)
	out := appendU32(nil, n)
	for range n {
		name, kind := r.sized(), r.byte()
		out = append(appendSized(out, name), kind)
		switch kind {
		case kindFunction:
			out = appendU32(out, m.function(r))
		case kindGlobal:
			out = appendU32(out, r.index("global", int(m.globals)))
		default:
			out = appendU32(out, r.u32())
		}
	}
	return out
}

func (m *module) startSection(r *reader) []byte { return appendU32(nil, m.function(r)) }

// The flags that begin an element or data segment.
const (
	segmentPassive     = 1 << iota // It has no offset.
	segmentIndexed                 // Unless passive, it names its table or memory.
	segmentExpressions             // Its elements are constants and not function indices.
)

// segmentStart copies a segment's flags and destination.
func (m *module) segmentStart(out []byte, r *reader) (_ []byte, flags uint32) {
	flags = r.u32()
	out = appendU32(out, flags)
	if flags&segmentPassive != 0 {
		return out, flags
	}
	if flags&segmentIndexed != 0 {
		out = appendU32(out, r.u32())
	}
	return m.constant(out, r), flags
}

func (m *module) elementSection(r *reader) []byte {
	segments := r.count("segments", maxSegments)
	out, total := appendU32(nil, segments), int64(0)
	for range segments {
		var flags uint32
		out, flags = m.segmentStart(out, r)
		if flags&(segmentPassive|segmentIndexed) != 0 {
			if flags&segmentExpressions != 0 {
				out = append(out, r.valueType())
			} else {
				out = append(out, r.byte())
			}
		}
		n := r.count("table entries", maxTable)
		total += int64(n)
		r.within("table entries", total, maxTable)
		out = appendU32(out, n)
		for range n {
			if flags&segmentExpressions != 0 {
				out = m.constant(out, r)
			} else {
				out = appendU32(out, m.function(r))
			}
		}
	}
	return out
}

// constant copies a constant expression.
func (m *module) constant(out []byte, r *reader) []byte {
	start := r.pos
	switch op := r.byte(); op {
	case opRefFunc:
		out = appendU32(append(out, op), m.function(r))
		start = r.pos
	case opRefNull:
		r.valueType()
	case opI32Const, opI64Const, opF32Const, opF64Const, opVector:
		r.skipImmediates(op)
	default:
		r.fail(ErrUnsupported, "instruction %#x is not supported in a constant", op)
	}
	if r.byte() != opEnd {
		r.fail(ErrUnsupported, "a constant has several instructions")
	}
	return append(out, r.since(start)...)
}
