package metering

const (
	// A bulk instruction burns a unit for each 1<<bulkShift items, unless its length
	// is a constant of at most smallBulk.
	bulkShift = 3
	smallBulk = 256
	// A constant length from vectorSize to maxUnrolled is done with vectors. Go
	// copies and clears its structures in bulk, for which wazero calls memmove.
	vectorSize  = 16
	maxUnrolled = 128
)

// bulk writes an instruction whose time depends on its last operand.
func (f *function) bulk(instruction []byte) {
	length, isConstant := f.constantAt(f.previous[0])
	value, valueIsConstant := f.constantAt(f.previous[1])
	unrolls := isConstant && length >= vectorSize && length <= maxUnrolled
	switch op := instruction[1]; {
	case unrolls && op == miscMemoryCopy:
		f.out = append(f.out, opDrop)
		f.emit(opGlobalSet, f.operand())
		f.storeVectors(uint32(length), func(offset uint32) {
			f.emit(opGlobalGet, f.operand())
			f.out = appendU32(append(f.out, opVector, vectorLoad, 0), offset)
		})
	case unrolls && op == miscMemoryFill && valueIsConstant && value == 0:
		f.out = append(f.out, opDrop, opDrop)
		f.storeVectors(uint32(length), func(uint32) {
			f.out = append(append(f.out, opVector, vectorConst), make([]byte, vectorSize)...)
		})
	case isConstant && length <= smallBulk:
		f.out = append(f.out, instruction...)
	default:
		f.chargeBulk(instruction)
	}
}

// storeVectors writes code that fills length bytes at the address on the stack.
// It gets every vector before it stores any, as a copy may overlap its source.
func (f *function) storeVectors(length uint32, get func(offset uint32)) {
	vectors := (length + vectorSize - 1) / vectorSize
	offset := func(i uint32) uint32 { return min(i*vectorSize, length-vectorSize) }
	f.emit(opGlobalSet, f.destination())
	for i := range vectors {
		f.emit(opGlobalGet, f.destination())
		get(offset(i))
	}
	for i := vectors; i > 0; i-- {
		f.out = appendU32(append(f.out, opVector, vectorStore, 0), offset(i-1))
	}
	f.calls += int64(vectors) // Each checks its bounds, which is as much work to compile.
}

// chargeBulk charges after the instruction, so that the host sees the fuel
// together with the time that it stands for.
func (f *function) chargeBulk(instruction []byte) {
	f.emit(opGlobalSet, f.operand())
	f.emit(opGlobalGet, f.operand())
	f.out = append(f.out, instruction...)
	f.emit(opGlobalGet, f.fuel())
	f.emit(opGlobalGet, f.operand())
	f.out = append(f.out, opI32Const, bulkShift, opI32ShrU, opI32Sub)
	f.emit(opGlobalSet, f.fuel())
	f.report()
}
