package metering

// A dispatch is a loop that begins by branching on a local:
//
//	loop  block ... block  local.get $next  br_table ...
//
// Go compiles every function to one, and every jump in it, forwards too, to
//
//	i32.const N  local.set $next  br $loop
//
// Each if statement would so pay the loop's charge. A forward jump can instead
// leave straight through the block that the table would pick.
type dispatch struct {
	local uint32
	// blocks counts those between the loop and its table, which stands at tableAt.
	blocks, tableAt int
	labels          []uint32
}

// findDispatch looks ahead from just inside the loop that begins at start.
func findDispatch(r reader, start int) *dispatch {
	if r.err != nil || r.data[start+1] != typeNone {
		return nil
	}
	var d dispatch
	op := r.byte()
	for ; op == opBlock; op = r.byte() {
		if r.byte() != typeNone {
			return nil
		}
		d.blocks++
	}
	if op != opLocalGet {
		return nil
	}
	d.local = r.u32()
	d.tableAt = r.pos
	if r.byte() != opBrTable {
		return nil
	}
	for range r.count("branches", maxBranches) {
		d.labels = append(d.labels, r.u32())
	}
	return &d
}

// skipTable goes before a br_table. A Go function is entered with a zero for its
// dispatch, and a test for that is much quicker than an indirect jump.
func (f *function) skipTable(at int) {
	if d := f.latest; d != nil && d.tableAt == at && len(d.labels) > 0 && int64(d.labels[0]) < int64(d.blocks) {
		f.out = append(f.out, opI32Eqz)
		f.emit(opBrIf, d.labels[0])
		f.emit(opLocalGet, d.local)
	}
}

// shortcut returns the label to which a br can go in place of the given one.
func (f *function) shortcut(label uint32) uint32 {
	innermost := len(f.frames) - 1
	loop := innermost - int(label)
	d := f.frames[loop].dispatch
	if d == nil {
		return label
	}
	next, isConstant := f.constantAt(f.previous[1])
	set := reader{data: f.data, pos: f.previous[0]}
	if !isConstant || next >= int64(len(d.labels)) || set.byte() != opLocalSet || set.u32() != d.local {
		return label
	}
	target := int64(loop+d.blocks) - int64(d.labels[next])
	if target <= int64(loop) || target > int64(innermost) || f.frames[target].start > d.tableAt {
		return label // The jump goes backwards, or out of the loop.
	}
	return uint32(int64(innermost) - target)
}
