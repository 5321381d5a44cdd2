package group

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestRemindersComeEverMoreSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seconds []float64
		began := time.Now()
		reminders(5*time.Minute, func() { seconds = append(seconds, time.Since(began).Seconds()) }, after(t, 4*time.Minute).Done())
		if want := []float64{5, 10, 20, 40, 80, 140, 200}; !slices.Equal(seconds, want) {
			t.Errorf("reminded at %v, want %v", seconds, want)
		}
	})
}
