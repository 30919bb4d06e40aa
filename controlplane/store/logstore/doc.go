// Package logstore keeps containers' logs in one replicated JetStream stream,
// and serves them as the leader.
//
// The stream holds three kinds of message:
//
//	logs.v1.chunk.<app>  a protocol.LogChunk, with its application also in a header
//	logs.v1.index.<app>  a protocol.LogIndexRecord
//	logs.v1.proof        nothing
//
// A chunk counts once an index record lists it, and only then is its upload
// acknowledged. Each record names the one before and is appended on the
// condition that this is still the last. So two leaders cannot fork the chain,
// the quota that it carries survives a failover, and a reader finds every
// message by its sequence number, whatever else the stream holds.
//
// The last record also names the application's owner, so a new leader learns
// each user's share from the stream. The leader deletes an application's two
// subjects once the retention has passed since its end.
//
// An application's outputs are stored in the same way, under <app>-outputs.
//
// A missing message is never taken for the end: it either precedes all that
// is left of its application, and so has expired, or the read is retried.
package logstore
