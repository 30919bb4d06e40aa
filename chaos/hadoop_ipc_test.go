package chaos_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc"
	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/protocol"
)

// hadoopUser plays a Java client by hand, so that it can lose replies and show the wrong token.
type hadoopUser struct {
	t *testing.T
	*harness.Cluster
	addresses map[string]string
	leader    string
	token     *yarn.Token
}

func newHadoopUser(t *testing.T, c *harness.Cluster) *hadoopUser {
	config, err := protocol.ReadConfig(c.Config)
	require.NoError(t, err)
	sdk, err := client.Connect(t.Context(), config)
	require.NoError(t, err)
	defer sdk.Close()
	access, err := sdk.HadoopAccess(t.Context())
	require.NoError(t, err)
	u := &hadoopUser{t: t, Cluster: c, addresses: map[string]string{}, leader: c.Leader(), token: parseTokens(t, access.TokenFile).Tokens[0].Token}
	for _, replica := range access.Replicas {
		u.addresses[replica.Id] = replica.Address
	}
	return u
}

func parseTokens(t *testing.T, file []byte) *yarn.Credentials {
	credentials, err := yarn.ParseTokenFile(file)
	require.NoError(t, err)
	return credentials
}

func (u *hadoopUser) as(token *yarn.Token) ipctest.Client {
	return ipctest.Client{Address: u.addresses[u.leader], Token: token, User: "root"}
}

// call repeats a call as Java would, while the replica that it takes for the leader is a standby.
func (u *hadoopUser) call(token *yarn.Token, protocolName, method string, request, response proto.Message) {
	u.t.Helper()
	u.Await(method+" to be answered", func() bool {
		err := u.as(token).Call(protocolName, method, request, response)
		if exception := new(ipctest.Exception); errors.As(err, &exception) && exception.Class == ipc.Standby {
			u.leader = u.Leader()
			return false
		}
		require.NoError(u.t, err)
		return true
	})
}

func requireThrown(t *testing.T, class ipc.Class, message string, err error) {
	t.Helper()
	var exception *ipctest.Exception
	require.ErrorAs(t, err, &exception)
	require.Equal(t, class, ipctest.CauseOf(exception), exception.Message)
	require.Contains(t, exception.Message, message)
}

// launch keeps the container's token file where the test can read it, and passes on the user's token as Spark does.
func (u *hadoopUser) launch(tokensTo string) *yarn.LaunchContext {
	held := &yarn.Credentials{}
	held.Put(u.token)
	return &yarn.LaunchContext{Tokens: held.File(), Command: []string{"cp '{{HADOOP_TOKEN_FILE_LOCATION}}'", tokensTo + ".new &&", "mv", tokensTo + ".new", tokensTo, "&& sleep 600"}}
}

func (u *hadoopUser) awaitTokens(path string) (tokens []*yarn.Credentials_Entry) {
	u.Await("a container's token file", func() bool {
		if app := onlyApp(u.t, u.Cluster); app.State == events.AppStateFailed {
			u.t.Fatal(u.Try("logs", app.ID))
		}
		file, err := os.ReadFile(path)
		if err == nil {
			tokens = parseTokens(u.t, file).Tokens
		}
		return err == nil
	})
	return tokens
}

func TestHadoopIPC(t *testing.T) {
	t.Parallel()
	u := newHadoopUser(t, harness.Start(t))
	dir := u.Root
	small := yarn.ResourceOf(&events.Resource{MemoryMib: 128, Vcores: 1})
	var issued yarn.NewApplicationResponse
	u.call(u.token, yarn.ClientProtocol, "getNewApplication", &yarn.Empty{}, &issued)
	for range 2 {
		u.call(u.token, yarn.ClientProtocol, "submitApplication", &yarn.SubmitRequest{Context: &yarn.SubmitRequest_Context{
			Id: issued.Id, Resource: small, Master: u.launch(filepath.Join(dir, "master")),
		}}, &yarn.Empty{})
	}
	held := u.awaitTokens(filepath.Join(dir, "master"))
	require.Len(t, held, 1, "the user's token must not reach a container")
	am := held[0].Token
	u.checkRefusals(am, issued.Id)
	u.call(am, yarn.AMProtocol, "registerApplicationMaster", &yarn.RegisterRequest{}, &yarn.RegisterResponse{})

	// The reply is lost with the leader, and the same call goes to the next.
	wanted := &yarn.AllocateRequest{Asks: []*yarn.ResourceRequest{{Place: "*", Count: 2, Size: small}}}
	var lost, news, later yarn.AllocateResponse
	u.call(am, yarn.AMProtocol, "allocate", wanted, &lost)
	u.Kill(u.leader)
	u.leader = u.Leader(u.leader)
	u.call(am, yarn.AMProtocol, "allocate", wanted, &news)
	require.Len(t, news.Granted, 2)
	u.call(am, yarn.AMProtocol, "allocate", &yarn.AllocateRequest{ResponseId: news.ResponseId}, &later)
	require.Empty(t, later.Granted)
	require.Len(t, u.History("--type", "CONTAINER_ALLOCATED"), 3)

	task := u.checkNode(am, &news, filepath.Join(dir, "task"))
	u.Await("the completion", func() bool {
		u.call(am, yarn.AMProtocol, "allocate", &yarn.AllocateRequest{ResponseId: later.ResponseId}, &later)
		return len(later.Completed) > 0
	})
	require.Equal(t, task.Text(), later.Completed[0].Id.Text())
	require.EqualValues(t, events.ExitKilledByMaster, later.Completed[0].GetExitStatus())
	u.checkMissingService(&news, news.Granted[1])
	for range 2 {
		u.call(am, yarn.AMProtocol, "finishApplicationMaster", &yarn.FinishRequest{FinalStatus: yarn.FinalStatus_APP_SUCCEEDED}, &yarn.DoneResponse{})
	}
	requireThrown(t, yarn.AttemptNotFound, "has ended", u.as(am).Call(yarn.AMProtocol, "allocate", wanted, &later))
	require.Equal(t, "SUCCEEDED", onlyApp(t, u.Cluster).FinalStatus)
	requireUndisturbed(t, u.Cluster)
}

func (u *hadoopUser) checkRefusals(am *yarn.Token, app *yarn.ApplicationId) {
	t, none := u.t, &yarn.Empty{}
	report := func(c ipctest.Client, id *yarn.ApplicationId) error {
		return c.Call(yarn.ClientProtocol, "getApplicationReport", &yarn.AppRequest{Id: id}, none)
	}
	requireThrown(t, ipc.Unauthorized, "bobbin hadoop-env", report(u.as(nil), app))
	requireThrown(t, ipc.Unauthorized, "did not issue", report(u.as(&yarn.Token{Identifier: u.token.Identifier, Password: am.Password}), app))
	requireThrown(t, ipc.AccessControl, "permission denied", report(u.as(am), app))
	requireThrown(t, yarn.AppNotFound, "no application", report(u.as(u.token), &yarn.ApplicationId{Id: 9}))
	requireThrown(t, ipc.AccessControl, "permission denied", u.as(u.token).Call(yarn.AMProtocol, "allocate", none, none))
	requireThrown(t, yarn.AMNotRegistered, "not registered", u.as(am).Call(yarn.AMProtocol, "allocate", none, none))
	requireThrown(t, ipc.General, "Reservation is not enabled", u.as(u.token).Call(yarn.ClientProtocol, "submitReservation", none, none))
	requireThrown(t, ipc.General, "refreshNodesResources", u.as(u.token).Call(yarn.AdminProtocol, "refreshNodesResources", none, none))
	requireThrown(t, ipc.AccessControl, "permission denied", u.as(am).Call(yarn.AdminProtocol, "refreshNodes", none, none))
	u.call(nil, yarn.AdminProtocol, "refreshNodes", none, none)
	for id, address := range u.addresses {
		var status yarn.ServiceStatusResponse
		require.NoError(t, ipctest.Client{Address: address}.Call(yarn.HAProtocol, "getServiceStatus", none, &status))
		if status.State == yarn.ServiceStatusResponse_STANDBY {
			requireThrown(t, ipc.Standby, id, report(ipctest.Client{Address: address, Token: u.token}, app))
		}
		require.Equal(t, id == u.leader, status.State == yarn.ServiceStatusResponse_ACTIVE)
	}
}

func nodeToken(news *yarn.AllocateResponse, grant *yarn.Container) *yarn.Token {
	i := slices.IndexFunc(news.NodeTokens, func(n *yarn.NodeToken) bool { return proto.Equal(n.Node, grant.Node) })
	return news.NodeTokens[i].Token
}

// checkMissingService has a container fail, and not be refused, whatever the service that it asks for is called.
func (u *hadoopUser) checkMissingService(news *yarn.AllocateResponse, grant *yarn.Container) {
	node := ipctest.Client{Address: grant.Token.GetService(), Token: nodeToken(news, grant)}
	launch := u.launch(filepath.Join(u.Root, "unused"))
	launch.ServiceData = []*yarn.ServiceData{{Name: "other_shuffle"}}
	start := &yarn.StartRequest{Starts: []*yarn.StartRequest_Start{{Token: grant.Token, Launch: launch}}}
	var started yarn.StartResponse
	require.NoError(u.t, node.Call(yarn.ContainerProtocol, "startContainers", start, &started))
	require.Empty(u.t, started.Failures)
	var statuses yarn.StatusesResponse
	u.Await("the container's end", func() bool {
		named := &yarn.ContainerIdsRequest{Ids: []*yarn.ContainerId{grant.Id}}
		require.NoError(u.t, node.Call(yarn.ContainerProtocol, "getContainerStatuses", named, &statuses))
		return statuses.Statuses[0].State == yarn.ContainerState_C_COMPLETE
	})
	require.Contains(u.t, statuses.Statuses[0].GetDiagnostics(), `no auxiliary service "other_shuffle"`)
}

// checkNode starts the first grant, twice, and then stops it.
func (u *hadoopUser) checkNode(am *yarn.Token, news *yarn.AllocateResponse, tokensTo string) *yarn.ContainerId {
	t, grant := u.t, news.Granted[0]
	token := nodeToken(news, grant)
	call := func(token *yarn.Token, method string, request, response proto.Message) error {
		return ipctest.Client{Address: grant.Token.GetService(), Token: token}.Call(yarn.ContainerProtocol, method, request, response)
	}
	start := &yarn.StartRequest{Starts: []*yarn.StartRequest_Start{{Token: grant.Token, Launch: u.launch(tokensTo)}}}
	var started yarn.StartResponse
	for _, wrong := range []*yarn.Token{nil, u.token, am} {
		requireThrown(t, ipc.Unauthorized, "token", call(wrong, "startContainers", start, &started))
	}
	for range 2 {
		require.NoError(t, call(token, "startContainers", start, &started))
		require.Equal(t, grant.Id.Text(), started.Started[0].Text())
	}
	require.Empty(t, u.awaitTokens(tokensTo), "the user's token must not reach a container")

	named := &yarn.ContainerIdsRequest{Ids: []*yarn.ContainerId{grant.Id, {Number: 99}}}
	var statuses yarn.StatusesResponse
	require.NoError(t, call(token, "getContainerStatuses", named, &statuses))
	require.Equal(t, yarn.ContainerState_C_RUNNING, statuses.Statuses[0].State)
	require.Len(t, statuses.Failures, 1)
	require.NoError(t, call(token, "stopContainers", named, &yarn.StopResponse{}))
	return grant.Id
}
