package main

// A row compares one of our measurements with the peer's.
type row struct {
	name   string
	metric metric
	size   int
	// lane is enforced on both sides.
	lane string
	// ours holds the arguments of `wasmlane perf`.
	ours string
	// ucx holds the test of ucx_perftest and its options, after any NAME=value settings.
	ucx string
	// target is the least ratio that meets the target, or 0 for a row that is only published.
	target float64
}

var rows = []row{
	{"shm latency", latency, 8, "shm", "am_lat", "-t ucp_am_lat -M multi", 1},
	{"shm latency, single-threaded UCX", latency, 8, "shm", "am_lat", "-t ucp_am_lat", 0},
	{"shm rate, a call per message", rate, 8, "shm", "am_bw", "-t ucp_am_bw -O 32 -M multi", 2},
	{"shm rate, batches of 32", rate, 8, "shm", "am_bw --batch 32", "-t ucp_am_bw -O 32", 3},
	{"tcp latency", latency, 8, "tcp", "am_lat", "-t ucp_am_lat", 1},
	{"tcp latency, ours encrypted", latency, 8, "tcp", "am_lat --encrypt", "-t ucp_am_lat", 0},
	{"tcp rate", rate, 8, "tcp", "am_bw", "-t ucp_am_bw -O 32", 20},
	{"tcp rate, ours encrypted", rate, 8, "tcp", "am_bw --encrypt", "-t ucp_am_bw -O 32", 0},
}

// A sample is what one run of either tool measured.
type sample struct {
	medianMicros, messagesPerSecond float64
}

// A metric is the figure that a row takes from a sample.
type metric struct {
	unit          string
	lowerIsBetter bool
	of            func(sample) float64
}

var (
	latency = metric{"µs", true, func(s sample) float64 { return s.medianMicros }}
	rate    = metric{"M/s", false, func(s sample) float64 { return s.messagesPerSecond / 1e6 }}
)
