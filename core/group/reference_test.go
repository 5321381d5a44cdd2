package group

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/wasmlane/wasmlane/core/group/internal/link"
	"github.com/wasmlane/wasmlane/core/group/internal/vector"
)

// A trial checks every collective at one rank against plain loops.
type trial[T Element] struct {
	ctx     context.Context
	g       *Group
	op      Op
	root    int
	inPlace bool
	// inputs holds each rank's input, and reduced their combination.
	inputs  [][]T
	reduced []T
}

// check compares a result, once the call that fills it has returned err.
func (r trial[T]) check(name string, err error, got, want []T) error {
	if err != nil || bytes.Equal(vector.Bytes(got), vector.Bytes(want)) {
		return err
	}
	return fmt.Errorf("%s is wrong at rank %d of %d: %d of %T, %v, root %d, in place %v", name, r.g.Rank(), r.g.Size(), len(want), T(0), r.op, r.root, r.inPlace)
}

// result returns where a result of length n goes. In place it is that part of src, which starts at offset.
func (r trial[T]) result(src []T, offset, n int) []T {
	if r.inPlace {
		return src[offset:][:n]
	}
	return slices.Repeat([]T{99}, n)
}

func (r trial[T]) reductions() error {
	g, own := r.g, r.inputs[r.g.Rank()]
	n := len(own) / g.Size()
	src := slices.Clone(own)
	dst := r.result(src, 0, len(own))
	failed := r.check("allreduce", Allreduce(r.ctx, g, dst, src, r.op), dst, r.reduced)

	src = r.spare(src, own)
	dst, want := r.result(src, 0, len(own)), r.reduced
	if g.Rank() != r.root {
		dst, want = nil, nil
	}
	failed = errors.Join(failed, r.check("reduce", Reduce(r.ctx, g, dst, src, r.op, r.root), dst, want))

	src = r.spare(src, own)
	dst = r.result(src, g.Rank()*n, n)
	failed = errors.Join(failed, r.check("reduce-scatter", ReduceScatter(r.ctx, g, dst, src[:n*g.Size()], r.op), dst, r.reduced[g.Rank()*n:][:n]))
	return errors.Join(failed, r.check("the input", nil, r.spare(src, own), own))
}

// spare returns an input for the next call. Out of place it is the last one, which must be unchanged.
func (r trial[T]) spare(used, original []T) []T {
	if r.inPlace {
		return slices.Clone(original)
	}
	return used
}

func (r trial[T]) movements() error {
	g, own := r.g, r.inputs[r.g.Rank()]
	n := len(own) / g.Size()
	at, whole := g.Rank()*n, n*g.Size()
	var gathered, transposed []T
	for rank, input := range r.inputs {
		gathered, transposed = append(gathered, input[rank*n:][:n]...), append(transposed, input[at:][:n]...)
	}
	src := slices.Clone(own)
	failed := r.check("broadcast", Broadcast(r.ctx, g, src, r.root), src, r.inputs[r.root])

	src = slices.Clone(own)
	dst := r.result(src, 0, whole)
	failed = errors.Join(failed, r.check("allgather", Allgather(r.ctx, g, dst, src[at:][:n]), dst, gathered))

	src = r.spare(src, own)
	if dst = r.result(src, 0, whole); g.Rank() != r.root {
		dst, gathered = nil, nil
	}
	failed = errors.Join(failed, r.check("gather", Gather(r.ctx, g, dst, src[at:][:n], r.root), dst, gathered))

	src = r.spare(src, own)
	dst, from := r.result(src, at, n), src[:whole]
	if g.Rank() != r.root {
		from = nil
	}
	failed = errors.Join(failed, r.check("scatter", Scatter(r.ctx, g, dst, from, r.root), dst, r.inputs[r.root][at:][:n]))

	src = r.spare(src, own)
	dst = r.result(src, 0, whole)
	failed = errors.Join(failed, r.check("all-to-all", AllToAll(r.ctx, g, dst, src[:whole]), dst, transposed))
	return errors.Join(failed, r.check("the input", nil, r.spare(src, own), own))
}

// newTrial makes inputs whose sums and products are exact in every type, and so do not depend on the order.
func newTrial[T Element](size, length int, op Op, of func(int) T) trial[T] {
	r := trial[T]{op: op, inputs: make([][]T, size), reduced: make([]T, length)}
	random := rand.New(rand.NewPCG(uint64(size), uint64(length)))
	for rank := range size {
		r.inputs[rank] = make([]T, length)
	}
	for i := range length {
		var total int
		for rank, bits := 0, random.Uint64(); rank < size; rank, bits = rank+1, bits>>4 {
			value := int(bits & 15)
			if op == Product {
				value = 1 + value/8
			}
			if r.inputs[rank][i] = of(value); rank == 0 {
				total = value
			} else {
				total = [...]int{Sum: total + value, Product: total * value, Min: min(total, value), Max: max(total, value)}[op]
			}
		}
		r.reduced[i] = of(total)
	}
	return r
}

func (r trial[T]) run(t *testing.T, world []*Group, root int, inPlace bool) {
	t.Helper()
	r.ctx, r.root, r.inPlace = soon(t), root, inPlace
	all(t, world, func(g *Group) error {
		r := r
		r.g = g
		return errors.Join(r.reductions(), r.movements(), g.Barrier(r.ctx))
	})
}

func cast[T Element](value int) T { return T(value) }

// onHosts spreads the ranks over three addresses. Those with the third use TCP, so that a rank has both kinds of link.
func onHosts(t *testing.T) func(*Config) {
	return func(c *Config) {
		if runtime.GOOS == "linux" {
			c.Listen = fmt.Sprint("127.0.0.", 1+c.Rank%3)
		}
		if c.Rank%3 == 2 {
			overTCP(t)(c)
		}
	}
}

// threadPerRank lets a rank that offers its core give it to another, as it would between processes.
func threadPerRank(t *testing.T) {
	before := runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 12))
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestCollectivesMatchAReference(t *testing.T) {
	threadPerRank(t)
	for size := 1; size <= 9; size++ {
		t.Run(fmt.Sprint(size, " ranks"), func(t *testing.T) {
			layouts := [][]*Group{newWorld(t, size), newWorld(t, size, onHosts(t))}
			if size == 2 {
				layouts = append(layouts, newWorld(t, size, overTCP(t)))
			}
			// On both sides of each change of algorithm.
			for i, length := range []int{0, 1, 11, 37 * size, tiny/8 + 1, small/8 - 1, small/8 + 1, small/8*size + 11, size*link.PieceSize/8 + 11} {
				r := newTrial(size, length, Sum, cast[int64])
				for j, world := range layouts {
					if r.run(t, world, i%size, (size+j)%2 == 1); length < small/8 {
						r.run(t, world, i%size, (size+j)%2 == 0)
					}
				}
			}
			r := newTrial(size, size*(segmentSize/8+3)+1, Sum, cast[int64])
			for i, world := range layouts {
				r.run(t, world, size-1-i%size, (size+i)%2 == 0)
			}
		})
	}
}

func everyOperator[T Element](t *testing.T, world []*Group, of func(int) T) {
	t.Helper()
	for op := Sum; op <= Max; op++ {
		for _, length := range []int{67, small/typeOf[T]().Size() + 33} {
			newTrial(len(world), length, op, of).run(t, world, 1, op%2 == 0)
		}
	}
}

func TestEveryTypeAndOperator(t *testing.T) {
	threadPerRank(t)
	type celsius float32
	world := newWorld(t, 3)
	everyOperator(t, world, cast[int8])
	everyOperator(t, world, cast[int16])
	everyOperator(t, world, cast[int32])
	everyOperator(t, world, cast[int64])
	everyOperator(t, world, cast[int])
	everyOperator(t, world, cast[uint8])
	everyOperator(t, world, cast[uint16])
	everyOperator(t, world, cast[uint32])
	everyOperator(t, world, cast[uint64])
	everyOperator(t, world, cast[uint])
	everyOperator(t, world, cast[float32])
	everyOperator(t, world, cast[float64])
	everyOperator(t, world, cast[celsius])
	everyOperator(t, world, func(value int) Float16 { return ToFloat16(float32(value)) })
	everyOperator(t, world, func(value int) BFloat16 { return ToBFloat16(float32(value)) })
}

func TestSignsCount(t *testing.T) {
	all(t, newWorld(t, 2), func(g *Group) error {
		signed, unsigned := []int8{int8(-g.Rank())}, []uint8{uint8(-g.Rank())}
		half, brain := []Float16{ToFloat16(float32(-1 - g.Rank()))}, []BFloat16{ToBFloat16(float32(-1 - g.Rank()))}
		err := errors.Join(Allreduce(soon(t), g, signed, signed, Min), Allreduce(soon(t), g, unsigned, unsigned, Min),
			Allreduce(soon(t), g, half, half, Min), Allreduce(soon(t), g, brain, brain, Min))
		if signed[0] != -1 || unsigned[0] != 0 || half[0].Float32() != -2 || brain[0].Float32() != -2 {
			t.Errorf("the minima are %v, %v, %v and %v", signed, unsigned, half, brain)
		}
		return err
	})
}

// Random bits include NaNs with payloads, and sums that depend on their order.
func TestEveryRankGetsTheSameBits(t *testing.T) {
	threadPerRank(t)
	for _, size := range []int{2, 4, 7} {
		world := newWorld(t, size, onHosts(t))
		for op := Sum; op <= Max; op++ {
			for _, length := range []int{1001, 9001, 60001} {
				results := make([][]byte, size)
				all(t, world, func(g *Group) error {
					data := make([]float32, length)
					results[g.Rank()] = vector.Bytes(data)
					_, _ = rand.NewChaCha8([32]byte{byte(g.Rank())}).Read(vector.Bytes(data))
					return Allreduce(soon(t), g, data, data, op)
				})
				if len(slices.CompactFunc(results, bytes.Equal)) != 1 {
					t.Errorf("%d ranks differ on the %v of %d", size, op, length)
				}
			}
		}
	}
}
