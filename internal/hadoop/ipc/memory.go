package ipc

import (
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/membudget"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// idleConnBytes is what a connection that has proved a token holds between calls.
	idleConnBytes = 8 << 10
	// layerBytes is the keys and ciphers of one that is signed or encrypted.
	layerBytes = 4 << 10
	// frameCost is the memory that a byte of a frame takes as it is read and decoded.
	frameCost = 2
)

// chargeGreeting counts a frame from before the first call against the connection, as a ticket may be long.
func (c *connection) chargeGreeting(size int) error {
	c.conn.Charge(frameCost * int64(size))
	return nil
}

// assign settles whom the connection counts against.
func (c *connection) assign() {
	if c.caller.Name == "" {
		c.user = c.conn.Address()
		return
	}
	c.user = c.caller.Name
	if c.UserOf != nil {
		c.user = c.UserOf(c.caller.Principal)
	}
	c.conn.Assign(c.user)
	if c.stream.layer == nil {
		c.conn.Resize(idleConnBytes)
	} else {
		c.conn.Resize(idleConnBytes + layerBytes)
	}
}

func (c *connection) frameLimit() int {
	switch {
	case c.caller.Name == "":
		return maxAnonymousBytes
	case c.LongMethod != "" && c.caller.Role == protocol.RoleMaster:
		return maxLongFrameBytes
	}
	return MaxFrameBytes
}

// nextCall reads a call or a ping, once its user's part of the memory has room for it and for its reply.
func (c *connection) nextCall(ctx context.Context, claim *membudget.Claim) (*FrameHeader, Frame, error) {
	if c.caller.Name != "" {
		if err := c.conn.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
			return nil, nil, errors.WithStack(err)
		}
	}
	// The claim grows as the lengths of the frame, and of the SASL tokens that hold it, become known.
	held := int64(0)
	header, frame, err := c.next(c.frameLimit(), func(size int) error {
		if needed := membudget.Request + frameCost*int64(size); needed > held {
			claim.Unblock()
			if claim.Reserve(ctx, needed, held) != nil {
				return errNoRoom
			}
			held = needed
			claim.Block()
		}
		return nil
	})
	claim.Unblock()
	frameBytes := held - membudget.Request
	switch id := header.GetCallId(); {
	case err != nil || id == PingCallID:
	case id < 0:
		err = protocol.ErrInvalid.Errorf("a frame has the call ID %d, where a call was due", id)
	case c.isListing(frame) && claim.Reserve(ctx, membudget.Listing+frameBytes, frameBytes) != nil:
		err = errNoRoom
	}
	return header, frame, err
}

// errNoRoom has no code, so the connection just closes, and Hadoop's client tries again.
var errNoRoom = errors.New("the user's calls in progress hold their whole part of the memory")

func (c *connection) isListing(frame Frame) bool {
	var call CallHeader
	return c.caller.Name != "" && frame.Next(&call) == nil && slices.Contains(c.Listings, call.Method)
}
