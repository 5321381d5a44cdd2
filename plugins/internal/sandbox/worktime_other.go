//go:build !linux

package sandbox

import "time"

// workTime is not known here.
func workTime() time.Duration { return 0 }
