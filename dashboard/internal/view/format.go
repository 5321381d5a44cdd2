package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/wasmlane/wasmlane/core"
)

// clip shortens text whose length somebody else chose.
func clip(text string) string {
	characters := 0
	for i := range text {
		if characters++; characters > maxText {
			return text[:i] + "…"
		}
	}
	return text
}

// nodeName falls back on the incarnation for a node that gave no name.
func nodeName(n core.NodeInfo) string {
	return clip(cmp.Or(n.Name, fmt.Sprintf("%.8s", n.Incarnation), "unnamed"))
}

func labelTexts(labels map[string]string) []string {
	var texts []string
	for i, key := range slices.Sorted(maps.Keys(labels)) {
		if i == maxLabels {
			return append(texts, fmt.Sprintf("and %d more", len(labels)-i))
		}
		texts = append(texts, clip(key+"="+labels[key]))
	}
	return texts
}

func count[N int | uint64](n N) string { return humanize.Comma(int64(n)) }

// plural gives "1 lane" or "1,200 lanes".
func plural[N int | uint64](n N, noun string) string {
	return count(n) + " " + english.PluralWord(int(n), noun, "")
}

func rate(bytesPerSecond float64) string {
	return humanize.IBytesN(uint64(bytesPerSecond), 3) + "/s"
}

// exactSize never rounds, since a threshold's last byte matters.
func exactSize(n uint64) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf("%d\u00a0%s", n, unit)
}

func roundTrip(d time.Duration) string {
	if d <= 0 {
		return "–"
	}
	value, prefix := humanize.ComputeSI(d.Seconds())
	return fmt.Sprintf("%.4g %ss", float64(int(value*10+0.5))/10, prefix)
}

// ago uses the node's clock at both ends, so the browser's may differ.
func ago(then, now time.Time) string {
	if now.Sub(then) < time.Second {
		return "just now"
	}
	return humanize.RelTime(then, now, "ago", "")
}
