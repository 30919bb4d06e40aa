package protocol

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
)

// Limits on commands that people run inside containers.
const (
	// MaxExecBytes bounds the command, all of which is logged.
	MaxExecBytes = 64 << 10
	// MaxExecSessions bounds what one user has open on one node.
	MaxExecSessions = 32
	// ExecChunkBytes is the most of one stream that a message carries.
	ExecChunkBytes = 256 << 10
	// ExecExpiry ends a session whose client is silent. It outlasts a failover.
	ExecExpiry = 15 * time.Second
)

var terminalName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.+-]{0,64}$`) })

// Check refuses a command that cannot be run or logged.
func (r *OpenExecRequest) Check() error {
	switch size := proto.Size(r); {
	case size > MaxExecBytes:
		return ErrOverLimit.Errorf("the command takes %d bytes; the limit is %d", size, MaxExecBytes)
	case len(r.Argv) == 0 || len(r.Argv[0]) == 0:
		return ErrInvalid.Errorf("the command is empty")
	case slices.ContainsFunc(r.Argv, func(argument []byte) bool { return bytes.IndexByte(argument, 0) >= 0 }):
		return ErrInvalid.Errorf("an argument of the command has a NUL byte")
	case !terminalName().MatchString(r.Term):
		return ErrInvalid.Errorf("TERM is %.100q, which names no terminal", r.Term)
	}
	return nil
}
