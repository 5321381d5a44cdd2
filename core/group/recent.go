package group

// remembered bounds what a rank keeps on groups that it has closed or has yet to make.
const remembered = 256

// recent holds a value for each of the last groups that got one. The zero value is empty.
type recent[T any] struct {
	byGroup map[string]T
	order   []string
}

func (r *recent[T]) get(group string) (value T, ok bool) {
	value, ok = r.byGroup[group]
	return value, ok
}

// put adds a group that has no value.
func (r *recent[T]) put(group string, value T) {
	if r.byGroup == nil {
		r.byGroup = map[string]T{}
	}
	r.byGroup[group] = value
	if r.order = append(r.order, group); len(r.order) > remembered {
		delete(r.byGroup, r.order[0])
		r.order = r.order[1:]
	}
}

func (r *recent[T]) latest() (value T) {
	if len(r.order) == 0 {
		return value
	}
	return r.byGroup[r.order[len(r.order)-1]]
}
