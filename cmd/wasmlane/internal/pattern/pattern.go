// Package pattern makes messages that a receiver can check, and checks them.
// A message's header is its stamp: sender, payload length and sequence number.
// Every byte of the payload follows from the stamp and the byte's position.
package pattern

import "encoding/binary"

// StampSize is the length of a message's header.
const StampSize = 16

// stride is odd, so that no word of a payload repeats.
const stride = 0x9e3779b97f4a7c15

// Fill writes the message that is number seq, from 0, of the given sender.
func Fill(header, payload []byte, sender int, seq uint64) {
	Stamp(header, len(payload), sender, seq)
	FillPayload(payload, sender, seq)
}

// Stamp writes the header alone.
func Stamp(header []byte, size, sender int, seq uint64) {
	binary.LittleEndian.PutUint32(header, uint32(sender))
	binary.LittleEndian.PutUint32(header[4:], uint32(size))
	binary.LittleEndian.PutUint64(header[8:], seq)
}

// FillPayload writes the payload alone.
func FillPayload(payload []byte, sender int, seq uint64) {
	word := firstWord(uint32(sender), seq)
	for ; len(payload) >= 8; payload = payload[8:] {
		binary.LittleEndian.PutUint64(payload, word)
		word += stride
	}
	for i := range payload {
		payload[i] = byte(word >> (8 * i))
	}
}

// read returns a message's sender and number, and whether it is as Fill wrote it.
func read(header, payload []byte) (sender uint32, seq uint64, intact bool) {
	if len(header) != StampSize || binary.LittleEndian.Uint32(header[4:]) != uint32(len(payload)) {
		return 0, 0, false
	}
	sender, seq = binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint64(header[8:])
	return sender, seq, Matches(payload, int(sender), seq)
}

// Matches reports whether payload is as FillPayload wrote it.
func Matches(payload []byte, sender int, seq uint64) bool {
	word, wrong := firstWord(uint32(sender), seq), uint64(0)
	for ; len(payload) >= 8; payload = payload[8:] {
		wrong |= binary.LittleEndian.Uint64(payload) ^ word
		word += stride
	}
	for i, b := range payload {
		wrong |= uint64(b ^ byte(word>>(8*i)))
	}
	return wrong == 0
}

func firstWord(sender uint32, seq uint64) uint64 {
	word := (seq + 1 + uint64(sender)<<48) * 0xbf58476d1ce4e5b9
	return word ^ word>>31
}
