package run

import (
	"bufio"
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

// maxLine is where a line is broken.
const maxLine = 1 << 20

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

func (c *console) relay(rank int, to io.Writer) (*relay, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{input: input, output: output, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		defer output.Close()
		c.copyLines(to, r, rank)
	}()
	return r, nil
}

func (r *relay) Read(p []byte) (int, error) {
	if r.finishing.Load() {
		r.limitSilence()
	}
	return r.output.Read(p)
}

// finish waits for what is in the pipe, however slow the console is, but not
// for a daemon that left the rank's group and holds the pipe in silence.
func (r *relay) finish() {
	r.finishing.Store(true)
	r.limitSilence()
	<-r.done
}

func (r *relay) limitSilence() {
	_ = r.output.SetReadDeadline(time.Now().Add(time.Second)) // It may be closed, and on Windows has no deadlines.
}
