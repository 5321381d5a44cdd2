package metering

const (
	typeNone    = 0x40
	typeFunc    = 0x60
	typeFuncref = 0x70
	typeV128    = 0x7b
	typeI32     = 0x7f
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstAccess  = 0x28
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opI32Eqz       = 0x45 // The first of the numeric instructions.
	opI32LtS       = 0x48
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32Or        = 0x72
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// What may follow opMisc. Those before miscMemoryInit are conversions.
const (
	miscMemoryInit = 8 + iota
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
)

// What may follow opVector.
const (
	vectorLoad  = 0x00
	vectorStore = 0x0b
	vectorConst = 0x0c
)

// skipImmediates moves past the rest of an instruction that needs no rewriting.
// Where it and the compiler could disagree on an instruction's end, code could
// hide in an immediate. So opcodes and reserved bytes must have their shortest form.
func (r *reader) skipImmediates(op byte) {
	switch {
	case op >= opI32Eqz && op <= opLastNumeric, op == opUnreachable, op == opNop, op == opElse, op == opDrop, op == opSelect:
	case op >= opLocalGet && op <= opLocalTee:
		r.u32()
	case op >= opFirstAccess && op <= opLastAccess:
		r.skipAddress()
	case op == opMemorySize, op == opMemoryGrow:
		r.expect(0)
	case op == opI32Const, op == opI64Const:
		r.signed()
	case op == opF32Const:
		r.bytes(4)
	case op == opF64Const:
		r.bytes(8)
	case op == opVector:
		r.skipVector()
	default:
		r.fail(ErrUnsupported, "instruction %#x is not supported", op)
	}
}

func (r *reader) skipAddress() {
	r.index("alignment", 5)
	r.u32()
}

func (r *reader) expect(want byte) {
	if got := r.byte(); got != want {
		r.fail(ErrUnsupported, "an instruction has %#x in place of %#x", got, want)
	}
}

// skipMisc reports whether the instruction's time depends on its last operand.
func (r *reader) skipMisc() (bulk bool) {
	op := r.byte()
	switch op {
	case miscMemoryInit, miscTableInit:
		r.u32()
		r.expect(0)
	case miscMemoryCopy, miscTableCopy:
		r.expect(0)
		r.expect(0)
	case miscMemoryFill:
		r.expect(0)
	case miscDataDrop, miscElemDrop:
		r.u32()
		return false
	}
	if op > miscTableCopy {
		r.fail(ErrUnsupported, "instruction %#x %#x is not supported", opMisc, op)
	}
	return op >= miscMemoryInit
}

func (r *reader) skipVector() {
	switch op := r.byte(); {
	case op <= vectorStore, op == 0x5c, op == 0x5d: // Loads and stores.
		r.skipAddress()
	case op <= 0x0d: // A constant or a shuffle.
		r.bytes(16)
	case op >= 0x15 && op <= 0x22: // One lane.
		r.byte()
	case op >= 0x54 && op <= 0x5b: // Loads and stores of one lane.
		r.skipAddress()
		r.byte()
	case op >= 0x80:
		r.expect(1)
	}
}

func (r *reader) skipBlockType(types int) {
	start := r.pos
	t := r.signed()
	short := r.pos == start+1 && (r.data[start] == typeNone || r.data[start] >= typeV128)
	if !short && (t < 0 || t >= int64(types)) {
		r.fail(ErrUnsupported, "block type %d is not supported", t)
	}
}
