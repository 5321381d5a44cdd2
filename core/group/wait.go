package group

import "time"

// within reports whether one of up to four channels was closed before d had passed.
func within(d time.Duration, channels ...<-chan struct{}) bool {
	var c [4]<-chan struct{}
	copy(c[:], channels)
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-c[0]:
	case <-c[1]:
	case <-c[2]:
	case <-c[3]:
	case <-timer.C:
		return false
	}
	return true
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
