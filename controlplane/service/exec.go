package service

import (
	"context"
	"time"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// execWait is the longest that a node holds a read or a write.
const execWait = time.Second

// OpenExec has the container's node prepare a command, and logs it before the caller learns how to start it.
func (c ClientRMService) OpenExec(
	ctx context.Context, caller protocol.Principal, request *protocol.OpenExecRequest,
) (*protocol.ExecSession, error) {
	rule := func(b *decide.Batch) (*projections.Container, error) { return b.CheckExec(caller, request) }
	node, token, err := c.reachContainer(ctx, caller, request.Container, access.View, rule)
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	session, err := rpc.OpenNodeExec.CallOn(asking, c.Conn, node, &protocol.NodeExecRequest{
		User: caller.Name, Role: string(caller.Role), Open: request, Token: token,
	})
	if err != nil {
		return nil, err
	}
	_, err = c.Loop.Do(ctx, func(b *decide.Batch) error { return b.RecordExec(caller, request, session.Id) })
	return session, err
}

// ReadExec passes a read on to the session's node, which knows whose it is.
func (c ClientRMService) ReadExec(
	ctx context.Context, caller protocol.Principal, request *protocol.ReadExecRequest,
) (*protocol.ReadExecResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, execWait+nodeTimeout)
	defer cancel()
	if err := c.checkSessionNode(request.Session); err != nil {
		return nil, err
	}
	passed := &protocol.NodeExecRequest{User: caller.Name, Role: string(caller.Role), Read: request}
	return rpc.ReadNodeExec.CallOn(ctx, c.Conn, request.Session.Node, passed)
}

// WriteExec passes a write on to the session's node.
func (c ClientRMService) WriteExec(
	ctx context.Context, caller protocol.Principal, request *protocol.WriteExecRequest,
) (*protocol.WriteExecResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, execWait+nodeTimeout)
	defer cancel()
	if err := c.checkSessionNode(request.Session); err != nil {
		return nil, err
	}
	passed := &protocol.NodeExecRequest{User: caller.Name, Role: string(caller.Role), Write: request}
	return rpc.WriteNodeExec.CallOn(ctx, c.Conn, request.Session.Node, passed)
}

func (c ClientRMService) checkSessionNode(session *protocol.ExecSession) error {
	if node := c.Loop.Committed().Node(session.GetNode()); node == nil || !node.Active() {
		return protocol.ErrNotFound.Errorf("the session has ended: its node %.100q is not in the cluster", session.GetNode())
	}
	return nil
}
