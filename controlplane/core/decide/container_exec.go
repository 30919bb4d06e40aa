package decide

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// CheckExec returns the container in which the caller may run a command. It changes nothing.
func (b *Batch) CheckExec(
	caller protocol.Principal, request *protocol.OpenExecRequest,
) (*projections.Container, error) {
	container := b.state.Container(request.Container)
	if container == nil {
		return nil, UnknownContainer(request.Container)
	}
	if err := access.CheckExec(caller, container); err != nil {
		return nil, err
	}
	if err := request.Check(); err != nil {
		return nil, err
	}
	if container.State == projections.ContainerStopping {
		return nil, protocol.ErrInvalid.Errorf("%s is being stopped", container.ID)
	}
	return container, b.CheckVersion(&events.ContainerExecRequested{})
}

// RecordExec logs the command of a session that the container's node has opened.
func (b *Batch) RecordExec(caller protocol.Principal, request *protocol.OpenExecRequest, session string) error {
	b.actAs(caller)
	container, err := b.CheckExec(caller, request)
	if err == nil {
		err = within(tagBound("the session", session))
	}
	if err != nil || b.state.ReportSeq(session) != 0 {
		return err
	}
	b.emit(container.Subject(), &events.ContainerExecRequested{
		Command: quoteArguments(request.Argv), Terminal: request.Terminal != nil, Stdin: request.Stdin, Session: session,
	})
	return nil
}

func quoteArguments(argv [][]byte) string {
	words := make([]string, len(argv))
	for i, argument := range argv {
		words[i] = strings.ToValidUTF8(string(argument), "\uFFFD")
	}
	return shellescape.QuoteCommand(words)
}
