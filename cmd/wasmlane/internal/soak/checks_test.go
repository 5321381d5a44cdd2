package main

import "testing"

func TestAcceptRefusesAllButTheNext(t *testing.T) {
	payload := func(source int, number uint64) []byte {
		return operation{source, tags, number}.fill(make([]byte, maxSize))
	}
	s := &session{peer: &peer{}, theirs: greeting{Source: 7}}
	for number := range uint64(100) {
		right := payload(7, number)
		if s.accept(tags, number+1, payload(7, number+1)) == nil {
			t.Fatalf("a gap before %d passed", number+1)
		}
		if len(right) > 0 {
			changed := payload(7, number)
			changed[len(changed)-1]++
			if s.accept(tags, number, changed) == nil || s.accept(tags, number, right[:len(right)-1]) == nil {
				t.Fatalf("%d passed with its last byte changed or missing", number)
			}
		}
		if err := s.accept(tags, number, right); err != nil {
			t.Fatal(err)
		}
		if s.accept(tags, number, right) == nil {
			t.Fatalf("%d passed twice", number)
		}
	}
}

func TestGrowthFailsAndOnePeakDoesNot(t *testing.T) {
	for g, gauge := range gauges {
		var level, grown usage
		grown[g] = gauge.slack + 1
		if checkFlat(level, median([]usage{grown, level, grown})) == nil {
			t.Errorf("growth of %s passed", gauge.name)
		}
		if err := checkFlat(level, median([]usage{level, grown, level})); err != nil {
			t.Error(err)
		}
	}
}
