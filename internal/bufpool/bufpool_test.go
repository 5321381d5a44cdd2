package bufpool

import (
	"sync"
	"testing"
)

func TestBuffersHaveOneOwnerAndTheirLength(t *testing.T) {
	var owners sync.WaitGroup
	for owner := range byte(4) {
		owners.Go(func() {
			for range 200 {
				for _, n := range []int{1, 300, 1<<sharedClass - 1, 1 << sharedClass, 1<<sharedClass + 1} {
					first, second := Get(n), Get(n)
					if len(first.B) != n || len(second.B) != n || first == placeholder || second == placeholder {
						t.Errorf("asked for %d bytes, and got %d and %d", n, len(first.B), len(second.B))
						return
					}
					if first.B[n-1], second.B[n-1] = owner, ^owner; first.B[n-1] != owner {
						t.Errorf("a buffer of %d bytes has two owners", n)
					}
					first.Free()
					second.Free()
				}
			}
		})
	}
	owners.Wait()
}
