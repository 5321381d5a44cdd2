package run

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmlane/wasmlane/cmd/wasmlane/internal/terminal"
)

const (
	// maxLine is where a line is broken.
	maxLine = 1 << 20
	// A finishing relay gives up after a second of silence, counted in so many parts.
	silences = 4
)

// A console writes the ranks' output a whole line at a time.
type console struct {
	noLabels bool
	digits   int
	// mu covers both streams, which are often one file.
	mu sync.Mutex
}

func newConsole(o options) *console {
	return &console{noLabels: o.noLabels, digits: len(strconv.Itoa(o.ranks - 1))}
}

// copyLines labels each line, and replaces all but tabs of what a terminal would obey.
func (c *console) copyLines(to io.Writer, from io.Reader, rank int) {
	label := fmt.Sprintf("[%*d] ", c.digits, rank)
	if c.noLabels {
		label = ""
	}
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxLine+1)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF || len(data) > maxLine)
	})
	for lines.Scan() {
		cells := strings.Split(lines.Text(), "\t")
		for i, cell := range cells {
			cells[i] = terminal.Plain(cell)
		}
		c.mu.Lock()
		fmt.Fprintln(to, label+strings.Join(cells, "\t"))
		c.mu.Unlock()
	}
}

// A relay is a pipe from one stream of a rank to the console.
type relay struct {
	input, output *os.File
	finishing     atomic.Bool
	// done is closed when everything has been written.
	done chan struct{}
}

func newRelay() (*relay, error) {
	output, input, err := os.Pipe()
	return &relay{input: input, output: output, done: make(chan struct{})}, err
}

// start leaves the pipe's input to the rank, and copies what comes out.
func (r *relay) start(c *console, to io.Writer, rank int) {
	r.input.Close()
	go func() {
		defer close(r.done)
		defer r.output.Close()
		c.copyLines(to, r, rank)
	}()
}

func (r *relay) Read(p []byte) (n int, err error) {
	// A deadline can pass while this process is off its core, and the read then does not look at the pipe.
	for range silences {
		if r.finishing.Load() {
			r.limitSilence()
		}
		if n, err = r.output.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return n, err
}

// finish waits for what is in the pipe, however slow the console is, but not
// for a daemon that left the rank's group and holds the pipe in silence.
func (r *relay) finish() {
	r.finishing.Store(true)
	r.limitSilence()
	<-r.done
}

func (r *relay) limitSilence() {
	_ = r.output.SetReadDeadline(time.Now().Add(time.Second / silences)) // It may be closed, and on Windows has no deadlines.
}
