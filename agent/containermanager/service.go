package containermanager

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/agent/launcher"
	"github.com/bobbin-rm/bobbin/agent/lifecycle"
	"github.com/bobbin-rm/bobbin/agent/statestore"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Serve has the server answer start, stop, status, resize and signal.
func (m *Manager) Serve(server *rpc.Server) {
	rpc.StartContainers.Handle(server, m.StartContainers)
	rpc.StopContainers.Handle(server, m.StopContainers)
	rpc.GetContainerStatuses.Handle(server, m.ContainerStatuses)
	rpc.ResizeContainers.Handle(server, m.ResizeContainers)
	rpc.DeliverSignal.Handle(server, m.DeliverSignal)
}

// StartContainers starts each at most once, however often it is asked.
// It refuses one whose service data names an auxiliary service that the node lacks.
func (m *Manager) StartContainers(
	_ context.Context, caller protocol.Principal, request *protocol.StartContainersRequest,
) (*protocol.ContainersResponse, error) {
	return m.StartChecked(caller, request, m.config.Services.Check)
}

// StartChecked is StartContainers with the caller's check of service data.
// A container that passes it, and names a missing service, fails at its launch.
func (m *Manager) StartChecked(
	caller protocol.Principal, request *protocol.StartContainersRequest, check func(serviceData map[string][]byte) error,
) (*protocol.ContainersResponse, error) {
	tokens := make([][]byte, len(request.Starts))
	for i, start := range request.Starts {
		tokens[i] = start.Token
	}
	var admitted []*container
	admitUser := m.judgeOwner(tokens)
	response, err := m.answer(tokens, func(i int, claims *protocol.ContainerClaims) (*container, error) {
		if caller.Role != protocol.RoleReplica && (claims.Master || caller.Name != claims.Attempt) {
			return nil, protocol.ErrForbidden.Errorf("%s may not start %s", caller.Name, claims.Container)
		}
		if c, known := m.containers[claims.Container]; known {
			return c, nil
		}
		start := request.Starts[i]
		start.Launch, start.LaunchV2 = cmp.Or(start.LaunchV2, start.Launch), nil
		err := cmp.Or(m.checkStart(claims, start), admitUser(claims.User), check(start.Launch.GetServiceData()))
		if err != nil {
			return nil, err
		}
		ports, err := m.config.Ports.Assign(start.Launch.Ports)
		if err != nil {
			return nil, err
		}
		c := m.admit(claims, start, ports)
		admitted = append(admitted, c)
		return c, nil
	})
	if len(admitted) > 0 {
		m.work(func() {
			if m.sync() {
				m.post(func() { m.proceed(admitted) })
			}
		})
	}
	if err == nil {
		response.ServiceMetadata = m.config.Services.Metadata()
	}
	return response, err
}

func (m *Manager) checkStart(claims *protocol.ContainerClaims, start *protocol.ContainerStart) error {
	switch {
	case claims.ExpiresAt <= m.clusterTime:
		late := m.clusterTime - claims.ExpiresAt
		return protocol.ErrBadToken.Errorf("the token of %s expired %d ms ago", claims.Container, late)
	case len(start.Tag) > protocol.MaxTagBytes:
		return protocol.ErrOverLimit.Errorf("the tag takes %d bytes; the limit is %d", len(start.Tag), protocol.MaxTagBytes)
	}
	if err := protocol.CheckLaunch(start.Launch); err != nil {
		return err
	}
	return launcher.Check(start.Launch)
}

// judgeOwner returns the executor's Admit, with its answer ready for the owner of a request's containers.
// Their account may be in LDAP, for which the dispatcher must not wait.
func (m *Manager) judgeOwner(tokens [][]byte) (admit func(user string) error) {
	var claims *protocol.ContainerClaims
	// What fails here fails again in answer, which says why.
	_ = m.call(func() (err error) {
		if len(tokens) > 0 && m.trust != suspended {
			claims, err = m.verify(tokens[0])
		}
		return err
	})
	if claims == nil {
		return m.config.Executor.Admit
	}
	verdict := m.config.Executor.Admit(claims.User)
	return func(user string) error {
		if user == claims.User {
			return verdict
		}
		return m.config.Executor.Admit(user)
	}
}

// admit takes on a container, which waits in NEW until its record is on disk.
func (m *Manager) admit(
	claims *protocol.ContainerClaims, start *protocol.ContainerStart, ports []*events.Port,
) *container {
	app, known := m.apps[claims.App]
	if !known {
		app = m.addApp(claims.App, claims.User)
		m.config.Store.PutApp(&statestore.App{Id: app.id, User: app.user})
	}
	c := &container{claims: claims, start: start, boot: m.config.Boot, ports: ports}
	c.enter(lifecycle.New)
	if app.finished {
		m.addContainer(c)
		m.killAfterApp(c)
		return c
	}
	c.app = app
	m.addContainer(c)
	m.config.Store.PutContainer(c.record())
	return c
}

func (m *Manager) proceed(admitted []*container) {
	for _, c := range admitted {
		c.recorded = true
		// A stop may have ended the container already. Its application must still be set up, or it could never finish.
		if app := m.apps[c.claims.App]; app != nil {
			m.fireApp(app, lifecycle.InitApp)
		}
		if c.phase == lifecycle.New {
			m.changed[c.id()] = c.status
			m.initContainer(c)
		}
	}
}

// StopContainers does not wait for their processes to end.
func (m *Manager) StopContainers(
	_ context.Context, caller protocol.Principal, request *protocol.ContainersRequest,
) (*protocol.ContainersResponse, error) {
	exitStatus, diagnostics := int32(events.ExitKilledByMaster), "Container killed by the ApplicationMaster."
	if caller.Role == protocol.RoleReplica {
		exitStatus, diagnostics = events.ExitKilledByManager, "Container killed by the ResourceManager."
	}
	return m.answer(request.Tokens, func(_ int, claims *protocol.ContainerClaims) (*container, error) {
		if err := checkOwner(caller, claims); err != nil {
			return nil, err
		}
		return m.stopByID(&protocol.ContainerStop{
			Container: claims.Container, ExitStatus: exitStatus, Diagnostics: diagnostics, ExpiresAt: claims.ExpiresAt,
		}), nil
	})
}

// TokenOf makes the token of a container that the node knows, for a request that names it by its ID.
func (m *Manager) TokenOf(id events.ContainerID) (token []byte, err error) {
	err = m.call(func() error {
		c, err := m.find(id)
		if err == nil {
			token, err = auth.ContainerKey(m.registration.GetContainerKey()).Sign(c.claims)
		}
		return err
	})
	return token, err
}

// ContainerStatuses includes what those that run have used so far.
func (m *Manager) ContainerStatuses(
	_ context.Context, caller protocol.Principal, request *protocol.ContainersRequest,
) (*protocol.ContainersResponse, error) {
	response, err := m.answer(request.Tokens, func(_ int, claims *protocol.ContainerClaims) (*container, error) {
		if err := checkOwner(caller, claims); err != nil {
			return nil, err
		}
		return m.find(claims.Container)
	})
	if err == nil {
		m.addUsage(response.Results)
	}
	return response, err
}

func (m *Manager) find(id events.ContainerID) (*container, error) {
	c, known := m.containers[id]
	if !known {
		return nil, protocol.ErrNotFound.Errorf("%s has not started on this node, or ended and its token expired", id)
	}
	return c, nil
}

func (m *Manager) addUsage(results []*protocol.ContainerResult) {
	var ids []events.ContainerID
	for _, result := range results {
		ids = append(ids, result.Status.GetContainer())
	}
	usages := m.config.Monitor.Measure(ids)
	for _, result := range results {
		if usage, running := usages[result.Status.GetContainer()]; running {
			result.Status = proto.CloneOf(result.Status)
			result.Status.PeakMemoryBytes, result.Status.CpuMs = usage.PeakMemoryBytes, usage.CPU.Milliseconds()
		}
	}
}

// checkOwner lets any attempt of an application handle the containers of the others.
func checkOwner(caller protocol.Principal, claims *protocol.ContainerClaims) error {
	if app, _ := events.AppOfAttempt(caller.Name); caller.Role != protocol.RoleReplica && app != claims.App {
		return protocol.ErrForbidden.Errorf("%s is of another application than %s", claims.Container, caller.Name)
	}
	return nil
}

// CheckBatch refuses a request that names too many containers.
func CheckBatch(size int) error {
	if size > protocol.MaxBatch {
		return protocol.ErrOverLimit.Errorf("the request names %d containers; the limit is %d", size, protocol.MaxBatch)
	}
	return nil
}

// answer runs act, on the dispatcher, for each valid token. What it returns is on disk.
func (m *Manager) answer(
	tokens [][]byte, act func(i int, claims *protocol.ContainerClaims) (*container, error),
) (*protocol.ContainersResponse, error) {
	if err := CheckBatch(len(tokens)); err != nil {
		return nil, err
	}
	response := &protocol.ContainersResponse{}
	err := m.call(func() error {
		if m.trust == suspended {
			return protocol.ErrUnavailable.Errorf("%s is not registered with the ResourceManager", m.config.Node)
		}
		for i, token := range tokens {
			var c *container
			claims, err := m.verify(token)
			if err != nil && m.trust == unconfirmed {
				return protocol.ErrUnavailable.Errorf("%s cannot judge a token until it has registered again", m.config.Node)
			}
			if err == nil {
				c, err = act(i, claims)
			}
			result := &protocol.ContainerResult{Failure: protocol.FailureOf(err)}
			if err == nil {
				result.Status = clipped(c.status, protocol.PageBytes/len(tokens))
				result.Resource = c.inForce().Resource
			}
			response.Results = append(response.Results, result)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := m.config.Store.Sync(); err != nil {
		return nil, protocol.ErrUnavailable.Errorf("%s: %v", m.config.Node, err)
	}
	return response, nil
}

func (m *Manager) verify(token []byte) (*protocol.ContainerClaims, error) {
	claims, err := auth.ContainerKey(m.registration.ContainerKey).Verify(token)
	if err != nil {
		if earlier := m.earlierGrant(token); earlier != nil {
			return earlier, nil
		}
		return nil, err
	}
	if claims.Node != m.config.Node || claims.Registration != m.registration.Registration {
		return nil, protocol.ErrBadToken.Errorf("the token is for registration %d of %.100q, not %d of %s",
			claims.Registration, claims.Node, m.registration.Registration, m.config.Node)
	}
	// These become paths.
	if app, ok := events.AppOfContainer(claims.Container); !ok || app != claims.App {
		return nil, protocol.ErrInvalid.Errorf("%.100q is not a container of %.100q", claims.Container, claims.App)
	}
	return claims, protocol.Principal{Role: protocol.RoleUser, Name: claims.User}.Check()
}

// clipped shortens the diagnostics, so that a full batch fits in one reply.
func clipped(status *protocol.ContainerStatus, limit int) *protocol.ContainerStatus {
	if len(status.Diagnostics) > limit {
		status = proto.CloneOf(status)
		status.Diagnostics = protocol.Clip(status.Diagnostics, limit)
	}
	return status
}
