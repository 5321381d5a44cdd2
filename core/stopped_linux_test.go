package core

import (
	"bytes"
	"context"
	"syscall"
	"testing"
	"time"
)

// pause returns once every thread of the process has stopped.
func (p *process) pause() {
	p.t.Helper()
	must(p.t, p.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.Process.Pid, &status, syscall.WUNTRACED, nil)
	if must(p.t, err); !status.Stopped() {
		p.t.Fatalf("the peer did not stop: %v", status)
	}
}

func (p *process) resume() { must(p.t, p.Process.Signal(syscall.SIGCONT)) }

func TestBufferIsUntouchedAfterAStoppedPeerResumes(t *testing.T) {
	t.Parallel()
	stopInMidTransfer(t, laneConfigs)
}

func stopInMidTransfer(t *testing.T, lanes map[string]Config) {
	server, room, reused := startProcess(t, "server"), make([]byte, servedSize), bytes.Repeat([]byte{0xaa}, servedSize)
	for lane, config := range lanes {
		e := dial(t, openNode(t, config), server.greeting)
		key := remoteKey(t, e, "Register")
		transfers := map[string]func(ctx context.Context) error{
			"get": func(ctx context.Context) error { return e.Get(ctx, key, 0, room) },
			"receive tag": func(ctx context.Context) error {
				_, err := e.Call(ctx, "send tag", nil)
				if err == nil {
					_, err = e.RecvTag(ctx, 1, ExactTag, room)
				}
				return err
			},
			"call": func(ctx context.Context) error {
				_, err := e.Call(ctx, "push", nil, Pushable(room))
				return err
			},
		}
		for name, transfer := range transfers {
			t.Run(lane+"/"+name, func(t *testing.T) {
				eventually(t, "the peer to stop in mid-transfer", func() bool {
					ctx, cancel := context.WithCancel(soon(t))
					before := bytesReceived(e)
					result := inBackground(func() error { return transfer(ctx) })
					eventually(t, "the transfer to begin", func() bool { return bytesReceived(e) > before+largeSize })
					server.pause()
					defer server.resume()
					defer time.AfterFunc(5*time.Millisecond, cancel).Stop()
					err := receive(t, result)
					if err != nil {
						wantError(t, err, name, context.Canceled)
						copy(room, reused)
					}
					return err != nil
				})
				// This get's chunks follow whatever the peer still had to send.
				after := make([]byte, largeSize)
				must(t, same(e.Get(soon(t), key, 0, after), after, payload(0, largeSize)))
				meet(e)
				must(t, same(nil, room, reused))
			})
		}
	}
}

func TestRequestsToAStoppedPeerTimeOutAndTheirAnswersAreDropped(t *testing.T) {
	t.Parallel()
	server := startProcess(t, "server")
	for lane, config := range laneConfigs {
		t.Run(lane, func(t *testing.T) {
			e := dial(t, openNode(t, config), server.greeting)
			key, room := remoteKey(t, e, "Register"), make([]byte, largeSize)
			server.pause()
			for _, size := range []int{8, largeSize} {
				get := e.StartGet(soon(t), key, 0, room[:size])
				wantError(t, WaitAll(within(t, 5*time.Millisecond), get), "get", context.DeadlineExceeded, ErrOutcomeUnknown)
			}
			server.resume()
			after := make([]byte, largeSize)
			must(t, same(e.Get(soon(t), key, 0, after), after, payload(0, largeSize)))
			must(t, same(nil, room, make([]byte, largeSize)))
		})
	}
}
