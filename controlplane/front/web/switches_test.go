package web_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/rmtest"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

func TestOnlyTheAllowedMethodsAreServed(t *testing.T) {
	t.Parallel()
	cluster := rmtest.Start(t, 1, "yarn.resourcemanager.webapp.methods-allowed=get, HEAD")
	admin := visit(t, cluster, "rm1", protocol.RoleAdmin, "root")
	const app = "/apps/application_1_0001"
	for _, route := range []string{
		"POST " + api + "/apps/new-application", "POST " + api + "/apps/", "PUT " + api + app + "/state",
		"DELETE " + api + "/delegation-token", "POST /cluster/api" + app + "/kill",
	} {
		refusal := admin.expect(405, route, "{}")
		require.Equal(t, "GET, HEAD", refusal.header.Get("Allow"))
		require.Contains(t, refusal.body, "methods-allowed")
	}
	admin.get(api + "/apps")
	admin.expect(200, "POST /cluster/api/tickets", "")
}

func TestSubmissionsAndTheKillButtonCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	cluster := rmtest.Start(t, 1, "yarn.webapp.enable-rest-app-submissions=false", "yarn.resourcemanager.webapp.ui-actions.enabled=false")
	ann := visit(t, cluster, "rm1", protocol.RoleUser, "ann")
	const app = "/apps/application_1_0001"
	for _, route := range []string{"POST " + api + "/apps/new-application", "POST " + api + "/apps", "POST /cluster/api" + app + "/kill"} {
		require.Contains(t, ann.expect(403, route, "{}").body, "turned off")
	}
	ann.expect(404, "PUT "+api+app+"/state", `{"state":"KILLED"}`)
}

func TestWithoutACLsUsersShareApplicationsAndNothingElse(t *testing.T) {
	t.Parallel()
	cluster := rmtest.Start(t, 1, "yarn.acl.enable=false")
	id := visit(t, cluster, "rm1", protocol.RoleUser, "ann").submit(idle)
	state := "PUT " + api + "/apps/" + id + "/state"
	visit(t, cluster, "rm1", "", "").expect(401, state, `{"state":"KILLED"}`)
	visit(t, cluster, "rm1", protocol.RoleAuditor, "eve").expect(403, state, `{"state":"KILLED"}`)

	bob := visit(t, cluster, "rm1", protocol.RoleUser, "bob")
	require.Contains(t, bob.get(api+"/apps").body, id)
	require.Contains(t, bob.get("/ws/v1/history").body, id)
	conn := cluster.Connect(protocol.Principal{Role: protocol.RoleUser, Name: "bob"})
	_, err := rpc.ListLogs.Call(t.Context(), conn, &protocol.ListLogsRequest{App: id})
	require.NoError(t, err)
	require.Equal(t, "KILLED", bob.expect(200, state, `{"state":"KILLED"}`).at("state"))
	bob.expect(403, "POST "+api+"/nodes/n1:1/replace-labels?labels=ssd", "")
}

func TestALabelSaysWhetherItIsExclusive(t *testing.T) {
	t.Parallel()
	cluster := rmtest.Start(t, 1, "bobbin.node-labels.non-exclusive=CORE")
	admin := visit(t, cluster, "rm1", protocol.RoleAdmin, "root")
	node := cluster.Connect(protocol.Principal{Role: protocol.RoleNode, Name: "n1:1"})
	_, err := rpc.RegisterNode.Call(t.Context(), node, &protocol.RegisterNodeRequest{
		Instance: "first", Capacity: &events.Resource{MemoryMib: 1024, Vcores: 1},
	})
	require.NoError(t, err)
	for label, exclusive := range map[string]bool{"CORE": false, "ssd": true} {
		admin.expect(200, "POST "+api+"/nodes/n1:1/replace-labels?labels="+label, "")
		require.Equal(t, exclusive, admin.get(api+"/get-node-labels").at("nodeLabelInfo", 0, "exclusivity"), label)
	}
}
