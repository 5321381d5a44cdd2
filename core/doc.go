// Package core moves data between processes over shared memory, TCP and RDMA.
//
// Open a [Node], register handlers with [Node.Handle], and then [Node.Listen] or
// [Node.Dial]. An [Endpoint] is usable at once and outlives its connections: it
// moves between lanes as the node's policy says, and resumes after a failure.
//
// These promises hold for every operation:
//
//  1. Every call is safe from any goroutine.
//  2. Messages arrive exactly once and in order, across lane changes and failures,
//     while both processes live and some lane comes back in time.
//  3. Every operation ends exactly once. After that, also after cancellation,
//     nothing touches its buffer.
//  4. Nothing is dropped silently. An [Error] says whether the operation was not
//     sent or its outcome is unknown, and names operation, peer, lane and cause.
//  5. Whatever a peer can make a node hold has a budget; see [Limits]. A slow
//     receiver slows its senders.
//  6. A blocked handler stalls only its own class of traffic on its own endpoint.
//  7. Bad bytes from a peer end at most that endpoint.
//
// Peers prove that they hold the cluster key, or a certificate; see [Config].
//
// Lock order: Endpoint.planning, Endpoint.mu, the session's locks, then Node.mu
// and other leaves.
package core
