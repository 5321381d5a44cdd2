package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/wasmlane/wasmlane/core"
)

const pieceSize = 1 << 20

// errCopied is the cause with which the receiver's good news ends the sender's context.
var errCopied = errors.New("copied")

func send(node *core.Node, addr, dir string) error {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	ctx, finish := context.WithCancelCause(context.Background())
	defer finish(nil)
	node.Handle(resultID, func(m core.Message) {
		if len(m.Payload) > 0 {
			finish(fmt.Errorf("the receiver failed: %q", m.Payload))
		}
		finish(errCopied)
	})
	dialling, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	ep, err := node.Dial(dialling, addr)
	if err != nil {
		return err
	}
	go func() {
		<-ep.Done()
		finish(ep.Err())
	}()

	s := sender{ep: ep, root: dir, piece: make([]byte, pieceSize)}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir && entry.IsDir() {
			return err
		}
		return s.entry(ctx, path)
	})
	if err == nil {
		err = ep.Send(ctx, endID, nil, nil)
	}
	if err != nil {
		finish(err)
	}
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errCopied) {
		return err
	}
	log.Printf("copied %d entries and %d bytes; lane changes: %d", s.entries, s.bytes, ep.Snapshot().LaneChanges)
	return nil
}

type sender struct {
	ep             *core.Endpoint
	root           string
	piece          []byte
	entries, bytes int64
}

func (s *sender) entry(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	name, err := filepath.Rel(s.root, path)
	if err != nil {
		return err
	}
	var target string
	switch mode := info.Mode(); {
	case name == ".":
		err = fmt.Errorf("%q is not a folder", path)
	case mode.Type() == fs.ModeSymlink:
		target, err = os.Readlink(path)
	case !mode.IsRegular() && !mode.IsDir():
		err = fmt.Errorf("%q is not a file, folder or symbolic link", path)
	}
	if err != nil {
		return err
	}
	if *verbose {
		fmt.Printf("%q\n", name)
	}
	s.entries++
	header := binary.LittleEndian.AppendUint32(nil, uint32(info.Mode()))
	err = s.ep.Send(ctx, entryID, header, []byte(filepath.ToSlash(name)+"\x00"+target))
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return s.contents(ctx, path)
}

func (s *sender) contents(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		n, err := file.Read(s.piece)
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		// When Send returns, the buffer is free for the next piece.
		if err := s.ep.Send(ctx, pieceID, nil, s.piece[:n]); err != nil {
			return err
		}
		s.bytes += int64(n)
	}
}
