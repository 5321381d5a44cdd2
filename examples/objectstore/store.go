package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/core/typed"
)

// The methods, which server and clients share. Each takes an object's name and
// returns its size. Running one twice does no harm, so a core.Client may repeat it.
var (
	// put stores its one bulk buffer, which is core.Pullable.
	put = typed.Method[string, int]{Name: "store.put", Idempotent: true}
	// get fills its one bulk buffer, which is core.Pushable.
	get  = typed.Method[string, int]{Name: "store.get", Idempotent: true}
	stat = typed.Method[string, int]{Name: "store.stat", Idempotent: true}
)

// pieceSize is all that one call holds in the server's memory, however large its object.
const pieceSize = 1 << 20

var errNoBulk = errors.New("the call needs one bulk buffer")

// A store keeps each object in a file. Names come from peers, and none leads out of an os.Root.
type store struct{ root *os.Root }

func (s store) handle(node *core.Node) {
	put.Handle(node, s.put)
	get.Handle(node, s.get)
	stat.Handle(node, s.stat)
}

func (s store) put(ctx context.Context, call core.Call, name string) (int, error) {
	if len(call.Bulk) != 1 {
		return 0, errNoBulk
	}
	// The object gets its name only when it is whole, so a client may die at any moment.
	draft := ".draft-" + rand.Text()
	file, err := s.root.Create(draft)
	if err != nil {
		return 0, err
	}
	defer func() { _ = s.root.Remove(draft) }() // After success it is gone already.
	source := call.Bulk[0]
	err = inPieces(source.Size(), func(offset int, piece []byte) error {
		if err := source.Pull(ctx, offset, piece); err != nil {
			return err
		}
		_, err := file.Write(piece)
		return err
	})
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	return source.Size(), s.root.Rename(draft, name)
}

func (s store) get(ctx context.Context, call core.Call, name string) (int, error) {
	if len(call.Bulk) != 1 {
		return 0, errNoBulk
	}
	file, err := s.root.Open(name)
	if err != nil {
		return 0, err // The caller can match it with fs.ErrNotExist.
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	size, target := int(info.Size()), call.Bulk[0]
	if size > target.Size() {
		return 0, fmt.Errorf("%w: the object has %d bytes", core.ErrShortBuffer, size)
	}
	return size, inPieces(size, func(offset int, piece []byte) error {
		if _, err := io.ReadFull(file, piece); err != nil {
			return err
		}
		return target.Push(ctx, offset, piece)
	})
}

func (s store) stat(_ context.Context, _ core.Call, name string) (int, error) {
	info, err := s.root.Stat(name)
	if err != nil {
		return 0, err
	}
	return int(info.Size()), nil
}

// inPieces covers size bytes with calls of move, which all get the same buffer.
func inPieces(size int, move func(offset int, piece []byte) error) error {
	buffer := make([]byte, min(size, pieceSize))
	for offset := 0; offset < size; offset += pieceSize {
		if err := move(offset, buffer[:min(pieceSize, size-offset)]); err != nil {
			return err
		}
	}
	return nil
}
