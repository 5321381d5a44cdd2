package sdk

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Matches reports whether labels hold every pair of a selector such as
// "role=backup,zone=a". A bare key asks only that the label exists. Spaces
// around keys and values do not count, and an empty selector matches all.
func Matches(labels map[string]string, selector string) bool {
	for pair := range strings.SplitSeq(selector, ",") {
		key, want, hasValue := strings.Cut(pair, "=")
		got, found := labels[strings.TrimSpace(key)]
		if strings.TrimSpace(pair) != "" && (!found || hasValue && got != strings.TrimSpace(want)) {
			return false
		}
	}
	return true
}

// Same reports whether this node and the peer have the label, with one value.
func (in SelectInput) Same(label string) bool {
	return in.Labels[label] != "" && in.Labels[label] == in.Peer.Labels[label]
}

// Where returns the lanes that keep accepts, or all of them if it accepts none,
// since an endpoint needs a plan even then.
func Where(lanes []Lane, keep func(Lane) bool) []Lane {
	if kept := slices.DeleteFunc(slices.Clone(lanes), func(l Lane) bool { return !keep(l) }); len(kept) > 0 {
		return kept
	}
	return lanes
}

// EagerUpTo is a rule that sends payloads of at most size bytes eagerly. The
// size is capped at MaxEager.
func EagerUpTo(size uint64) Rule { return Rule{UpTo: min(size, MaxEager), Protocol: Eager} }

// BulkUpTo is a rule that sends payloads of at most size bytes by rendezvous,
// over shares or else the ordered lane. Rules in rising order make size ranges.
func BulkUpTo(size uint64, shares ...Share) Rule {
	return Rule{UpTo: size, Protocol: Rendezvous, Bulk: shares}
}

// Evenly gives the first MaxShares lanes equal parts of a transfer.
func Evenly(lanes ...Lane) []Share { return Weighted(lanes, func(Lane) uint64 { return 1 }) }

// Weighted gives the first MaxShares lanes parts in proportion to weight, which
// may be of any scale, such as a rate. It leaves out a lane of weight zero.
func Weighted(lanes []Lane, weight func(Lane) uint64) []Share {
	var shares []Share
	var weights []uint64
	for _, lane := range lanes {
		if w := weight(lane); w > 0 && len(shares) < MaxShares {
			shares, weights = append(shares, Share{Lane: lane.Name}), append(weights, w)
		}
	}
	if len(shares) == 0 {
		return nil
	}
	const weightBits = 16
	excess := max(bits.Len64(slices.Max(weights))-weightBits, 0)
	for i, w := range weights {
		shares[i].Weight = uint32(max(w>>excess, 1))
	}
	return shares
}

// Payloads counts those sent during the tick with a size from least to most.
// Sizes are kept by powers of two, so each bound widens to its entry of Sizes.
func (in *ReconfigureInput) Payloads(least, most uint64) uint64 {
	var n uint64
	last := len(in.Sizes) - 1
	for i := min(bits.Len64(least), last); i <= min(bits.Len64(most), last); i++ {
		n += in.Sizes[i]
	}
	return n
}

// Jitter takes a random part, at most fraction, off d's wait, so that nodes that
// failed together do not retry together.
func (d RetryDecision) Jitter(fraction float64) RetryDecision {
	if fraction > 0 {
		d.After -= time.Duration(min(fraction, 1) * rand.Float64() * float64(d.After))
	}
	return d
}
