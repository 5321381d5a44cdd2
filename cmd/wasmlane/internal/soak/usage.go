package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
)

// A usage is a reading of each gauge.
type usage [len(gauges)]int

// A gauge's slack allows for caches and pools that are fuller at one pause than at another.
var gauges = [...]struct {
	name  string
	slack int
}{
	{"heap KiB", 4 << 10},
	{"resident KiB", 24 << 10},
	{"descriptors", 4},
	{"goroutines", 4},
	{"mappings", 16},
}

func measureUsage() (usage, error) {
	runtime.GC() // A sync.Pool outlasts one collection.
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	statm, statmErr := os.ReadFile("/proc/self/statm")
	var pages, resident int
	_, scanErr := fmt.Sscan(string(statm), &pages, &resident)
	descriptors, descriptorsErr := os.ReadDir("/proc/self/fd")
	mappings, mappingsErr := os.ReadFile("/proc/self/maps")
	return usage{
		int(memory.HeapAlloc >> 10),
		resident * os.Getpagesize() >> 10,
		len(descriptors),
		runtime.NumGoroutine(),
		bytes.Count(mappings, []byte("\n")),
	}, errors.Join(statmErr, scanErr, descriptorsErr, mappingsErr)
}

// median is that of each gauge by itself.
func median(readings []usage) (middle usage) {
	for g := range gauges {
		var values []int
		for _, reading := range readings {
			values = append(values, reading[g])
		}
		slices.Sort(values)
		middle[g] = values[len(values)/2]
	}
	return middle
}

func checkFlat(early, late usage) (err error) {
	for g, gauge := range gauges {
		if late[g] > early[g]+gauge.slack {
			err = errors.Join(err, fmt.Errorf("the server's %s grew from %d to %d, by more than %d", gauge.name, early[g], late[g], gauge.slack))
		}
	}
	return err
}
