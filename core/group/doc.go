// Package group organises processes as ranks, and runs collectives among them.
//
//	g, err := group.Join(ctx, group.Config{}) // from the launcher's environment
//	defer g.Close()
//	err = group.Allreduce(ctx, g, gradients, gradients, group.Sum)
//
// These promises hold:
//
//  1. Nothing hangs silently. A rank that is held up logs by whom, and at the
//     timeout every rank gets an Error that names the one at fault.
//  2. A collective succeeds at a rank only if every rank made the same call.
//  3. Every rank gets the same bits.
//  4. A failure is final for its group. Shrink makes a new one of the survivors.
//  5. A group's traffic meets no other group's, nor the node's tags or handlers.
//
// Every rank calls a group's collectives in the same order, one at a time. Other
// methods, and other groups, may be used from other goroutines meanwhile. No
// buffer is touched after its call has returned.
//
// Ranks, and the store in rank 0, take traffic only from holders of the node's
// cluster key, and trust them to tell the truth.
//
// The files follow a job's life. Joining: config, join, roll and store. Running:
// collective and call, the algorithms in allreduce, ring, tree and direct, then
// transfer, channel and peer. Failing: watch, abandon, trace, failure and shrink.
//
// Lock order: Group.running or a mailbox's turn, then Group.mu or job.mu, which are leaves.
package group
