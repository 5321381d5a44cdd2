package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// A name is a folder with a key for each registration. The keys sort by age,
// so one that is written again after a lost lease does not take the name back.
const names = "names"

const maxName = 256

// ErrNotRegistered means that no live process holds a name.
var ErrNotRegistered = errors.New("the name is not registered")

// A Registration is one process's claim to a name.
type Registration struct {
	store *Store
	key   string
}

// Register makes name lead to address, a host and port that clients can dial.
// Of several live registrations, the latest counts.
func (s *Store) Register(ctx context.Context, name, address string) (*Registration, error) {
	ctx, release := s.bound(ctx)
	defer release()
	address = strings.TrimSpace(address)
	op := fmt.Sprintf("register %.64q", name)
	folder, err := s.nameFolder(name)
	if err = errors.Join(err, checkAddress(address)); err != nil {
		return nil, failed(op, err)
	}
	number, err := s.nextNumber(ctx, folder)
	if err != nil {
		return nil, failed(op, err)
	}
	r := &Registration{s, fmt.Sprintf("%s%016x-%s", folder, number, rand.Text())}
	if err := s.lease.hold(ctx, r.key, address); err != nil {
		return nil, failed(op, err)
	}
	return r, nil
}

// nextNumber sorts after every registration so far. The revision would do,
// but that starts again when etcd loses its data, and old keys come back.
func (s *Store) nextNumber(ctx context.Context, folder string) (int64, error) {
	found, err := s.link.get(ctx, folder, clientv3.WithLastKey()...)
	if err != nil {
		return 0, err
	}
	var last int64
	if len(found.Kvs) > 0 {
		digits, _, _ := strings.Cut(strings.TrimPrefix(string(found.Kvs[0].Key), folder), "-")
		last, _ = strconv.ParseInt(digits, 16, 64) // Only a stranger's key has no number.
	}
	return max(found.Header.Revision, last+1), nil
}

// Withdraw gives the name up. If ctx ends first, the Store does so once etcd answers.
func (r *Registration) Withdraw(ctx context.Context) error {
	ctx, release := r.store.bound(ctx)
	defer release()
	return failed("withdraw a name", r.store.lease.release(ctx, r.key))
}

// Resolve returns the address that name leads to now, or ErrNotRegistered.
func (s *Store) Resolve(ctx context.Context, name string) (address string, err error) {
	ctx, release := s.bound(ctx)
	defer release()
	folder, err := s.nameFolder(name)
	if err == nil {
		address, _, err = s.latest(ctx, folder)
	}
	return address, failed(fmt.Sprintf("resolve %.64q", name), err)
}

func (s *Store) latest(ctx context.Context, folder string) (address string, revision int64, err error) {
	found, err := s.link.get(ctx, folder, clientv3.WithLastKey()...)
	if err != nil {
		return "", 0, err
	}
	if len(found.Kvs) == 0 {
		return "", found.Header.Revision, ErrNotRegistered
	}
	return string(found.Kvs[0].Value), found.Header.Revision, nil
}

// nameFolder ignores letter case and surrounding space, as host names do.
func (s *Store) nameFolder(name string) (string, error) {
	if name = strings.ToLower(strings.TrimSpace(name)); name == "" || len(name) > maxName {
		return "", fmt.Errorf("a name has 1 to %d bytes", maxName)
	}
	return s.folder(names, name), nil
}

func checkAddress(address string) error {
	host, port, _ := net.SplitHostPort(address)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf(`clients cannot dial %.64q: give this host's name or address and a port, such as "10.0.0.7:7400"`, address)
	}
	return nil
}
