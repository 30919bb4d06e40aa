package ipc

import (
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/protocol"
)

// Class names a Java exception. It decides whether a client retries, fails over or gives up.
type Class string

// The usual classes of a refusal. A plain IOException is never sent, as clients retry it.
const (
	// Standby makes a client try the next replica.
	Standby Class = "org.apache.hadoop.ipc.StandbyException"
	// Unauthorized is the one that command lines print without a stack trace.
	Unauthorized  Class = "org.apache.hadoop.security.authorize.AuthorizationException"
	AccessControl Class = "org.apache.hadoop.security.AccessControlException"
	InvalidToken  Class = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	General       Class = "org.apache.hadoop.yarn.exceptions.YarnException"
)

type thrown struct {
	error
	class Class
}

func (t thrown) Unwrap() error { return t.error }

// For gives an error this class, if it has one of the codes.
func (c Class) For(err error, codes ...error) error {
	if !errors.IsAny(err, codes...) {
		return err
	}
	return thrown{err, c}
}

// ExceptionOf returns what a client is to throw for an error. The message ends with its hints.
func ExceptionOf(err error) (class Class, message string) {
	failure := protocol.FailureOf(err)
	message = failure.Message
	if failure.Hint != "" {
		message = strings.TrimSuffix(message, ".") + ". " + failure.Hint
	}
	if chosen := (thrown{}); errors.As(err, &chosen) {
		return chosen.class, message
	}
	switch protocol.Code(failure.Code) {
	case protocol.ErrUnavailable:
		return Standby, message
	case protocol.ErrUnauthenticated:
		return Unauthorized, message
	case protocol.ErrForbidden:
		return AccessControl, message
	case protocol.ErrBadToken:
		return InvalidToken, message
	}
	return General, message
}

// inYarnException wraps the classes that are IOExceptions, as YARN's own services do. With several ResourceManagers,
// Hadoop 2's client takes any IOException for a fault of the network, and goes round them for 15 minutes.
func inYarnException(class Class, message string) (Class, string) {
	if class == Unauthorized || class == AccessControl || class == InvalidToken {
		return General, string(class) + ": " + message
	}
	return class, message
}
