package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wasmlane/wasmlane/core"
	"github.com/wasmlane/wasmlane/dashboard/internal/digest"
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

func plural[N int | uint64](n N, noun string) string { return digest.Plural(n, noun) }

// orDash stands in for a text that is empty.
func orDash(text string) string { return clip(cmp.Or(text, "–")) }

// perSecond gives "0.25/s", "12/s" or "1.25 M/s".
func perSecond(n float64) string {
	if n < 1000 {
		return threeDigits(n) + "/s"
	}
	value, prefix := humanize.ComputeSI(n)
	return threeDigits(value) + " " + prefix + "/s"
}

func threeDigits(n float64) string {
	if n >= 100 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}

func rate(bytesPerSecond float64) string {
	return size(uint64(bytesPerSecond)) + "/s"
}

var largerUnits = []string{"KiB", "MiB", "GiB", "TiB"}

func size(n uint64) string {
	value, unit := float64(n), "B"
	for _, larger := range largerUnits {
		if value < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return threeDigits(value) + "\u00a0" + unit
}

// exactSize never rounds, since a threshold's last byte matters.
func exactSize(n uint64) string {
	unit := "B"
	for _, larger := range largerUnits {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprintf("%d\u00a0%s", n, unit)
}

func duration(d time.Duration) string {
	switch {
	case d <= 0:
		return "–"
	case d >= time.Minute:
		return d.Round(time.Second).String()
	}
	value, prefix := humanize.ComputeSI(d.Seconds())
	return threeDigits(value) + " " + prefix + "s"
}

// roundTrip leaves out what a lane measured before it went down.
func roundTrip(lane core.LaneSnapshot) string {
	if lane.State != core.LaneUp {
		return "–"
	}
	return duration(lane.RoundTrip)
}

// cause gives an error's text for a page that names the product already.
func cause(err error) string { return clip(strings.TrimPrefix(err.Error(), "wasmlane: ")) }

// toneOf colours the words that core uses for states and outcomes.
func toneOf(word string) string {
	switch word {
	case "open", "up", "loaded", "promoted", "usable", "recovered":
		return "good"
	case "connecting", "probing", "shadow", "canary":
		return "warn"
	case "resuming", "down", "refused", "rolled-back":
		return "bad"
	}
	return "idle"
}

// toneIf returns tone if it applies, and otherwise none.
func toneIf(applies bool, tone string) string {
	if applies {
		return tone
	}
	return ""
}

// percent gives a share for an SVG length.
func percent(part, whole int) string {
	return fmt.Sprintf("%.1f%%", min(100, max(0, 100*float64(part)/float64(max(whole, 1)))))
}

// budgetText tells bytes from counts by the budget's name, since a Budget has no unit.
func budgetText(b core.Budget) string {
	if b.Name == "endpoints" || b.Name == "handshakes" || b.Name == "streams" {
		return count(b.Used) + " of " + count(b.Limit)
	}
	return size(uint64(b.Used)) + " of " + size(uint64(b.Limit))
}

// ago uses the node's clock at both ends, so the browser's may differ.
func ago(then, now time.Time) string {
	if now.Sub(then) < time.Second {
		return "just now"
	}
	return humanize.RelTime(then, now, "ago", "")
}
