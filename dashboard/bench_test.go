package dashboard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/wasmlane/wasmlane/dashboard/internal/monitor"
	"github.com/wasmlane/wasmlane/dashboard/internal/view"
)

// BenchmarkRender measures what each update of the overview costs beyond the node's own Snapshot.
func BenchmarkRender(b *testing.B) {
	for _, endpoints := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint(endpoints, "-endpoints"), func(b *testing.B) {
			round := monitor.New(newFakeNode(healthy("some-policy", endpoints))).After(time.Now())
			b.ReportAllocs()
			for b.Loop() {
				html, err := view.Request{}.Render(round)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(html)), "B/frame")
			}
		})
	}
}
