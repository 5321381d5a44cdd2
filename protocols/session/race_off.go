//go:build !race

package session

func raceSent()     {}
func raceReceived() {}
