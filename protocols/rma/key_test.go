package rma

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"testing"

	"github.com/wasmlane/wasmlane/internal/fault"
)

var sampleKey = Key{token: token{0x1122334455667788, 99}, size: 1000, rights: Read | Atomics, mappable: true}

func TestKeySurvivesARoundTripButNoTruncation(t *testing.T) {
	data, _ := sampleKey.MarshalBinary()
	text, _ := sampleKey.MarshalText()
	var fromData, fromText Key
	err := errors.Join(fromData.UnmarshalBinary(data), fromText.UnmarshalText(fmt.Appendf(nil, " %s\r\n", text)))
	if err != nil || fromData != sampleKey || fromText != sampleKey {
		t.Fatalf("got %#v and %#v: %v", fromData, fromText, err)
	}
	for n := range text {
		if !errors.Is(new(Key).UnmarshalText(text[:n]), fault.ErrBadKey) || !errors.Is(new(Key).UnmarshalBinary(data[:n%KeySize]), fault.ErrBadKey) {
			t.Fatalf("a key was accepted with only %d bytes", n)
		}
	}
}

func TestPrintedKeyLeavesOutItsSecret(t *testing.T) {
	if got := fmt.Sprintf("%+v", sampleKey); got != "key(1000 bytes, read|atomics)" {
		t.Fatal(got)
	}
}

func FuzzKey(f *testing.F) {
	data, _ := sampleKey.MarshalBinary()
	text, _ := sampleKey.MarshalText()
	f.Add(data, 0, 1000)
	f.Add(data, 1, 1000)
	f.Add(data, 8, -8)
	f.Add(text, -1, 1)
	f.Add(bytes.Repeat([]byte{0xff}, KeySize), 0, 0)
	f.Fuzz(func(t *testing.T, data []byte, offset, length int) {
		var key Key
		if err := key.UnmarshalBinary(data); err == nil {
			if again, _ := key.MarshalBinary(); !bytes.Equal(again, data) {
				t.Fatalf("%x became %x", data, again)
			}
		} else if err = key.UnmarshalText(data); err != nil && (!errors.Is(err, fault.ErrBadKey) || key != Key{}) {
			t.Fatalf("got %#v and %v", key, err)
		}
		end := new(big.Int).Add(big.NewInt(int64(offset)), big.NewInt(int64(length)))
		allowed := key.rights&Read != 0 && offset >= 0 && length >= 0 && end.Cmp(big.NewInt(int64(key.size))) <= 0
		if err := key.Check(Read, offset, length); (err == nil) != allowed {
			t.Fatalf("%d bytes at %d with %v: %v", length, offset, key, err)
		}
	})
}
