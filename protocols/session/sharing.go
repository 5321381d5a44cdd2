package session

import (
	"os"

	"github.com/wasmlane/wasmlane/internal/sharedmem"
)

// Sharing returns the ordered lane if the plan uses one through which memory can be shared, or nil.
func (s *Session) Sharing() *Lane { return s.plan.Load().sharing }

// CountInPlace credits the lane with bytes that the peer reached through shared memory.
func (l *Lane) CountInPlace(bytes int) { l.inPlace.Add(uint64(bytes)) }

// ShareLocked passes a file to the peer, and returns the id that a later frame
// can name it by. Zero means that it could not, and the caller must copy instead.
func (s *Session) ShareLocked(file *os.File) uint64 {
	for _, lane := range s.lanes {
		if lane.sharer != nil {
			if id, err := lane.sharer.Share(file); err == nil {
				return id
			}
		}
	}
	return 0
}

// MapLocked maps a file that the peer has shared. It returns nil if the file was
// lost with its lane or is unfit, and the caller must then have the bytes copied.
func (s *Session) MapLocked(id uint64, size int, writable bool) *sharedmem.Memory {
	for _, lane := range s.lanes {
		if lane.sharer == nil {
			continue
		}
		if file := lane.sharer.Shared(id); file != nil {
			memory, _ := sharedmem.Map(file, size, writable)
			file.Close()
			return memory
		}
	}
	return nil
}
