package rma

import (
	"sync/atomic"
	"unsafe"

	"github.com/wasmlane/wasmlane/internal/fault"
	"github.com/wasmlane/wasmlane/internal/sharedmem"
)

// An Operator is an atomic operation. The values are part of the wire format.
type Operator uint8

// The operators. Each returns the value that was there before.
const (
	Add Operator = iota
	Swap
	CompareAndSwap
	And
	Or
	Xor
	operators
)

// A Change is an atomic operation on a word of Width bytes, 4 or 8, in the owner's byte order.
type Change struct {
	Operator           Operator
	Width              int
	Operand, Comparand uint64
}

// closedFlag is the first word of an allocated region's mapping, valid while that is.
func closedFlag(memory *sharedmem.Memory) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&memory.Bytes[0]))
}

// apply changes word, which is Width bytes long.
func (c *Change) apply(word []byte) (uint64, error) {
	address := unsafe.Pointer(&word[0])
	switch {
	case uintptr(address)&uintptr(len(word)-1) != 0:
		return 0, fault.ErrMisaligned
	case len(word) == 4:
		return uint64(apply((*atomic.Uint32)(address), c.Operator, uint32(c.Operand), uint32(c.Comparand))), nil
	default:
		return apply((*atomic.Uint64)(address), c.Operator, c.Operand, c.Comparand), nil
	}
}

type atomicWord[T uint32 | uint64] interface {
	Load() T
	Add(T) T
	CompareAndSwap(old, next T) bool
}

func apply[T uint32 | uint64, W atomicWord[T]](word W, operator Operator, operand, comparand T) T {
	if operator == Add {
		return word.Add(operand) - operand
	}
	for {
		old, next := word.Load(), operand
		switch operator {
		case CompareAndSwap:
			if old != comparand {
				return old
			}
		case And:
			next &= old
		case Or:
			next |= old
		case Xor:
			next ^= old
		}
		if word.CompareAndSwap(old, next) {
			return old
		}
	}
}

// address only orders and compares slices, whose memory Go's collector never moves once a region holds it.
func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
