package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/wasmlane/wasmlane/core"
)

// receive writes one sender's tree into dir.
func receive(node *core.Node, addr, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	ctx, finish := context.WithCancelCause(context.Background())
	defer finish(nil)
	var first sync.Once
	var sender *core.Endpoint
	answer := func(m core.Message, text string) {
		if err := m.Reply(resultID, nil, []byte(text)); err != nil {
			log.Print(err)
		}
	}
	// One endpoint's handlers run one at a time and in order, so the tree needs no lock.
	handle := func(id core.HandlerID, step func(core.Message) error) {
		node.Handle(id, func(m core.Message) {
			first.Do(func() {
				sender = m.Endpoint
				go func() {
					<-sender.Done()
					finish(sender.Err())
				}()
			})
			if m.Endpoint != sender {
				answer(m, "it is busy with another sender")
			} else if ctx.Err() != nil {
				return
			} else if err := step(m); err != nil {
				answer(m, err.Error())
				finish(fmt.Errorf("%q", err.Error())) // The text holds the peer's path.
			} else if id == endID {
				answer(m, "")
				finish(errCopied)
			}
		})
	}
	t := &tree{root: root}
	handle(entryID, func(m core.Message) error { return t.entry(m.Header, string(m.Payload)) })
	handle(pieceID, func(m core.Message) error { return t.piece(m.Payload) })
	handle(endID, func(core.Message) error { return t.end() })

	if addr, err = node.Listen(addr); err != nil {
		return err
	}
	fmt.Println("listening on", addr)
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errCopied) {
		return err
	}
	return nil
}

// A tree is the copy being written. Paths come from the peer, so every one goes
// through root, which neither ".." nor a link can lead out of.
type tree struct {
	root *os.Root
	file *os.File
	// folders get their permissions last, because those may forbid writing.
	folders []folder
}

type folder struct {
	path string
	perm fs.FileMode
}

func (t *tree) entry(header []byte, payload string) (err error) {
	if err := t.closeFile(); err != nil {
		return err
	}
	if len(header) != 4 {
		return errors.New("an entry has no mode")
	}
	mode := fs.FileMode(binary.LittleEndian.Uint32(header))
	path, target, _ := strings.Cut(payload, "\x00")
	switch mode.Type() {
	case fs.ModeDir:
		t.folders = append(t.folders, folder{path, mode.Perm()})
		return t.root.Mkdir(path, 0o700)
	case fs.ModeSymlink:
		return t.root.Symlink(target, path)
	}
	if t.file, err = t.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	return t.file.Chmod(mode.Perm())
}

func (t *tree) piece(data []byte) error {
	if t.file == nil {
		return errors.New("a piece belongs to no file")
	}
	_, err := t.file.Write(data)
	return err
}

func (t *tree) end() error {
	err := t.closeFile()
	for _, f := range slices.Backward(t.folders) {
		err = errors.Join(err, t.root.Chmod(f.path, f.perm))
	}
	return err
}

func (t *tree) closeFile() error {
	file := t.file
	if t.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
