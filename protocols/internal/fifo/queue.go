package fifo

// A Queue holds values in a ring that grows as needed.
type Queue[T any] struct {
	ring         []T
	start, count int
}

// Len returns the number of values.
func (q *Queue[T]) Len() int { return q.count }

// At returns the i-th oldest value.
func (q *Queue[T]) At(i int) T { return *q.Ref(i) }

// Ref returns where it is, until the next Push or Pop.
func (q *Queue[T]) Ref(i int) *T { return &q.ring[(q.start+i)&(len(q.ring)-1)] }

// Push appends a value.
func (q *Queue[T]) Push(value T) {
	if q.count == len(q.ring) {
		grown := make([]T, max(2*q.count, 4))
		copy(grown[copy(grown, q.ring[q.start:]):], q.ring[:q.start])
		q.ring, q.start = grown, 0
	}
	q.ring[(q.start+q.count)&(len(q.ring)-1)] = value
	q.count++
}

// Pop removes and returns the oldest value.
func (q *Queue[T]) Pop() T {
	var zero T
	value := q.ring[q.start]
	q.ring[q.start] = zero
	q.start = (q.start + 1) & (len(q.ring) - 1)
	q.count--
	return value
}
