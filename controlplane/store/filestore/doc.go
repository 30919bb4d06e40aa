// Package filestore keeps staged files in one replicated JetStream stream, and
// serves them as the leader.
//
// The stream holds one message for each of these subjects:
//
//	files.v1.<app>.claim.<user>.<sha256>.<size>  nothing
//	files.v1.<app>.chunk.<sha256>.<size>.<index> the bytes of one chunk
//	files.v1.<app>.job.<user>.<files of>.<size>  a protocol.SavedJob
//	files.v1.<app>.ended.<Unix milliseconds>     nothing
//	files.v1.proof                               nothing
//
// So every write is safe to repeat. A file is claimed before any of it is
// stored, and the claims together fit in the stream. A new leader learns them
// from the subjects alone, and deletes the files of each application that the
// replicated state shows to be over.
//
// An application with a saved job is marked as ended instead, and kept until
// its retention has passed or new files need the room. A rerun reads the files
// where they are, and they count as in use again until it has ended.
package filestore
