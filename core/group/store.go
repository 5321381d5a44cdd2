package group

import "context"

// A Store is where ranks find each other: an append-only log for each job. All
// ranks read the same log, and so reach the same verdict on it. It is used only
// during Join, from several goroutines. Entries are small and hold no secret.
type Store interface {
	// Address returns the store's host and port. A rank listens on the address by which it reaches that.
	Address() string
	// Append adds an entry to a job's log, and may add it twice if it has to retry. Entries
	// that outlive the process that added them keep the job's name from being used again.
	Append(ctx context.Context, job string, entry []byte) error
	// Watch calls each with the job's entries, one at a time, from the first and in
	// one order for all watchers, until ctx ends or the store fails. Repeats are harmless.
	Watch(ctx context.Context, job string, each func(entry []byte)) error
}
