package recent

import "testing"

func TestKeepsWhatIsUsedAndForgetsTheRest(t *testing.T) {
	const used, unused = -1, -2
	var m Map[int, int]
	*m.Get(used), *m.Get(unused) = 1, 2
	for key := range 10 * Generation {
		if m.Get(key); key%(Generation-1) == 0 && *m.Get(used) != 1 {
			t.Fatalf("forgotten after %d other keys", key)
		}
	}
	if held := len(m.young) + len(m.old); held > 2*Generation || *m.Get(unused) != 0 {
		t.Errorf("holds %d values, the unused one as %d", held, *m.Get(unused))
	}
}
