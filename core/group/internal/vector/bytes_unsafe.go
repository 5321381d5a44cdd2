package vector

import "unsafe"

// Bytes returns the memory of a slice.
func Bytes[T Number](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(T(0))))
}

// elements is the inverse of Bytes. b is aligned for T.
func elements[T Number](b []byte) []T {
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(T(0))))
}

// Offset returns where part begins relative to whole, and whether the two share any byte.
func Offset(whole, part []byte) (offset int, overlap bool) {
	offset = int(uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(whole))))
	return offset, len(whole) > 0 && len(part) > 0 && offset < len(whole) && -offset < len(part)
}

// Grow returns size bytes of a buffer that is aligned for any element. If it is too short, its contents are lost.
func Grow(buffer *[]byte, size int) []byte {
	if len(*buffer) < size {
		*buffer = Bytes(make([]uint64, (size+7)/8))
	}
	return (*buffer)[:size]
}
