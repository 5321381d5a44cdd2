package metering

func (f *function) emit(op byte, index uint32) { f.out = appendU32(append(f.out, op), index) }

// adjust writes code that applies op and n to a global, and returns where n stands.
func (f *function) adjust(global uint32, op byte, n int) (at int) {
	f.emit(opGlobalGet, global)
	at = len(f.out) + 1
	f.out = append(appendSigned(append(f.out, opI32Const), n), op)
	f.emit(opGlobalSet, global)
	return at
}

// charge writes code that burns fuel, and returns where the amount stands.
func (f *function) charge(weight int) (at int) {
	at = f.adjust(f.fuel(), opI32Sub, leastCharge+weight)
	f.report()
	return at
}

// report writes code that calls the host if fuel or room has run out.
func (f *function) report() {
	f.branches++
	f.calls++
	f.emit(opGlobalGet, f.fuel())
	f.emit(opGlobalGet, f.room())
	f.out = append(f.out, opI32Or, opI32Const, 0, opI32LtS, opIf, typeNone)
	f.emit(opGlobalGet, f.fuel())
	f.emit(opGlobalGet, f.room())
	f.emit(opCall, f.imports)
	f.emit(opGlobalSet, f.fuel())
	f.out = append(f.out, opEnd)
}
