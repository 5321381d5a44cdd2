package group

import "time"

// A rank keeps what it knows of the last so many groups, which it may have closed or have yet
// to make, and of any number that are young: forgetting a failure that is still being passed
// round would start its round again.
const (
	remembered = 256
	youth      = 10 * time.Minute
)

// recent holds a value for each of the last groups that got one. The zero value is empty.
type recent[T any] struct {
	byGroup map[string]T
	order   []dated
}

type dated struct {
	group string
	added time.Time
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
	r.order = append(r.order, dated{group, time.Now()})
	for len(r.order) > remembered && time.Since(r.order[0].added) > youth {
		delete(r.byGroup, r.order[0].group)
		r.order = r.order[1:]
	}
}

func (r *recent[T]) latest() (value T) {
	if len(r.order) == 0 {
		return value
	}
	return r.byGroup[r.order[len(r.order)-1].group]
}
