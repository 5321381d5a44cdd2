//go:build !linux

package bare

import "errors"

func onTwoCores(_, _ func()) error { return errors.New("pinning a thread to a core needs Linux") }
