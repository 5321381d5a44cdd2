package sdk_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/sdk"
)

// checkGetter requires each good text to give its value, and each bad one the
// default and an error that names the parameter.
func checkGetter[T comparable](t *testing.T, get func(sdk.Params, string, T) (T, error), otherwise T, good map[string]T, bad ...string) {
	t.Helper()
	good[" \n"] = otherwise
	for text, want := range good {
		if got, err := get(sdk.Params{" Max_Wait": text}, "max-wait", otherwise); got != want || err != nil {
			t.Errorf("%q gave %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		got, err := get(sdk.Params{"max-wait": text}, "max-wait", otherwise)
		if got != otherwise || err == nil || !strings.Contains(err.Error(), "parameter max-wait") {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	if got, err := get(nil, "absent", otherwise); got != otherwise || err != nil {
		t.Errorf("an absent parameter gave %v, %v", got, err)
	}
}

func TestParamsAsPeopleTypeThem(t *testing.T) {
	checkGetter(t, sdk.Params.Int, 7, map[string]int{"3": 3, " -3\n": -3, "010": 10}, "3.5", "three", "1 0")
	checkGetter(t, sdk.Params.Float, 7, map[string]float64{"0.5": 0.5, "25%": 0.25, "25 %": 0.25}, "NaN", "inf", "0,5", "%")
	checkGetter(t, sdk.Params.Bool, true, map[string]bool{"No": false, "OFF\n": false, "0": false, "yes": true}, "maybe")
	checkGetter(t, sdk.Params.Duration, 7, map[string]time.Duration{"250ms": 250 * time.Millisecond, "2 S": 2 * time.Second, "0": 0}, "5", "-1s", "soon")
	checkGetter(t, sdk.Params.Size, 7, map[string]uint64{
		"4096": 4096, "8B": 8, "64k": 65536, "64KiB": 65536, " 64 kB\n": 65536, "64Ki": 65536, "1.5M": 3 << 19, "2g": 2 << 30,
	}, "-1", "k", "64x", "64i", "nan", "99999999999t", "6 4k")
}

func TestOnlyNamesAMisspeltParameter(t *testing.T) {
	if err := (sdk.Params{"Max_Wait": "1s"}).Only("max-wait"); err != nil {
		t.Error(err)
	}
	err := sdk.Params{"max-wiat": "1s"}.Only("limit", "max-wait")
	if want := `unknown parameter "max-wiat"; the policy takes: limit, max-wait`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzParams(f *testing.F) {
	f.Add("64 KiB")
	f.Add("25%")
	f.Fuzz(func(t *testing.T, text string) {
		plain, padded := sdk.Params{"p": text}, sdk.Params{"P": " " + text + "\n"}
		a, errA := plain.Size("p", 1)
		b, errB := padded.Size("p", 1)
		if a != b || (errA == nil) != (errB == nil) {
			t.Fatalf("%q is %d (%v), but %d (%v) with spaces", text, a, errA, b, errB)
		}
		if x, _ := plain.Float("p", 1); x-x != 0 {
			t.Fatalf("%q is %v, which is not finite", text, x)
		}
	})
}
