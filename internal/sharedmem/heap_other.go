//go:build !linux

package sharedmem

import (
	"errors"
	"os"
)

// New returns size zeroed bytes that cannot be shared.
func New(size, _ int) (*Memory, error) { return counted(make([]byte, size), nil), nil }

// Map fails.
func Map(*os.File, int, bool) (*Memory, error) { return nil, errors.ErrUnsupported }

// ReadOnly fails.
func (*Memory) ReadOnly() (*os.File, error) { return nil, errors.ErrUnsupported }

// Withdraw has nothing to do.
func (*Memory) Withdraw() error { return nil }

func unmap([]byte) {}
