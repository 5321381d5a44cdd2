package run

import (
	"net"
	"testing"
)

func TestAReservedPortIsFreeForRankZeroAlone(t *testing.T) {
	port, reservation, err := reservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer reservation.Close()
	address := net.JoinHostPort(masterHost, port)
	if second, err := reserve(address); err == nil {
		second.Close()
		t.Error("another job could have it too")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
}
