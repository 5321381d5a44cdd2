package group

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestABurstOfFailuresIsRememberedUntilItIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures recent[int]
		for i := range 4 * remembered {
			failures.put(fmt.Sprint(i), i)
		}
		if _, known := failures.get("0"); !known {
			t.Error("a failure that may still be going round was forgotten")
		}
		time.Sleep(time.Hour)
		if failures.put("last", -1); len(failures.byGroup) != remembered || failures.latest() != -1 {
			t.Errorf("%d are kept, of which the latest is %d", len(failures.byGroup), failures.latest())
		}
	})
}
