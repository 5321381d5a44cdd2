package rollout

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
)

// readFile stops at the limit, since the file may be a pipe or a device.
func readFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return nil, fmt.Errorf("%s is too large; the limit is %s", path, humanize.IBytes(uint64(limit)))
	}
	return content, err
}
