package trust

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/client/shuffle"
	"github.com/bobbin-rm/bobbin/internal/auth"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// The callers. The owner is ann, whose application the requests name, and "other" is another user. The node is the one
// that is asked, and the am is that of another application. The expired and the revoked token were admins'.
// The secret is what that application of ann's brought to the shuffles, and the other-secret is her other one's.
const (
	nobody    = ""
	admin     = "admin"
	audit     = "auditor admin"
	acting    = "owner admin"
	viewing   = "owner auditor admin"
	users     = "owner other admin"
	people    = "owner other auditor admin"
	nodes     = "node other-node"
	am        = "am"
	valid     = people + " monitor " + nodes + " am invitation"
	tokenless = "none secret other-secret"
	anyone    = valid + " expired revoked foreign " + tokenless

	rm, replica, nm = rpc.ServiceLeader, rpc.ServiceReplica, rpc.ServiceNode
)

// rows are the whole table. The two callers are those whose subjects the others try.
func (w *world) rows(t *testing.T, owner, master caller) []row {
	return slices.Concat(w.subjects(owner, master), w.methods(t), w.credentialMethods(t), w.clusterMethods(),
		w.instanceMethods(), w.restRoutes(), w.consoleRoutes(),
		w.monitoringRoutes("replica"), w.monitoringRoutes("node"), w.calls(), w.absentCalls(), w.shufflePorts(), w.lastRows())
}

func (w *world) methods(t *testing.T) []row {
	grant, err := w.Keys().SignGrant(&protocol.ContainerClaims{App: w.app, Container: w.container, Node: w.node})
	require.NoError(t, err)
	oneByte := &protocol.StagedFile{Sha256: fmt.Sprintf("%x", sha256.Sum256([]byte("x"))), Size: 1}
	container := &protocol.GetContainerRequest{Container: w.container}
	return []row{
		w.method(rm, "new-app", users),
		w.method(rm, "submit-app", users),
		w.method(rm, "kill-app", acting, &protocol.KillAppRequest{App: w.ended}),
		w.method(rm, "move-app", acting, &protocol.MoveAppRequest{App: w.app, Queue: "default"}),
		w.method(rm, "set-app-priority", acting, &protocol.SetAppPriorityRequest{App: w.app}),
		w.method(rm, "set-app-lifetime", acting, &protocol.SetAppLifetimeRequest{App: w.app}),
		w.method(rm, "scale-app", acting, &protocol.ScaleAppRequest{App: w.app}),
		w.method(rm, "list-endpoints", viewing, &protocol.ListEndpointsRequest{App: w.app}),
		w.method(rm, "get-app", viewing, &protocol.GetAppRequest{App: w.app}),
		w.method(rm, "list-apps", people),
		w.method(rm, "list-queues", people),
		w.method(rm, "list-containers", viewing, &protocol.ListContainersRequest{App: w.app}),
		w.method(rm, "get-container", viewing, container),
		w.method(rm, "signal-container", acting, &protocol.SignalContainerRequest{Container: w.container, Signal: "CONT", Nonce: "n"}),
		w.method(rm, "open-exec", acting, &protocol.OpenExecRequest{Container: w.container, Argv: [][]byte{[]byte("true")}, Nonce: "n"}),
		w.method(rm, "read-exec", users),
		w.method(rm, "write-exec", users),
		w.method(rm, "top", viewing, &protocol.TopRequest{App: w.app}),
		w.method(rm, "get-node", people),
		w.method(rm, "list-nodes", people),
		w.method(rm, "get-metrics", people),
		w.method(rm, "get-seq", people),
		w.method(rm, "hadoop-access", people),
		w.method(rm, "hdfs-settings", users),
		w.method(rm, "history", people),
		w.method(rm, "get-usage", people),
		w.method(rm, "get-utilization", people),
		w.method(rm, "record-export", people),
		w.method(rm, "record-refusals", nobody),
		w.method(rm, "reserve-files", "owner", &protocol.ReserveFilesRequest{App: w.unused}),
		w.method(rm, "put-file-chunk", "owner", &protocol.PutFileChunkRequest{App: w.unused, File: oneByte, Data: []byte("x")}),
		w.method(rm, "save-job", "owner", &protocol.SavedJob{Submission: &protocol.SubmitAppRequest{App: w.app}}),
		w.method(rm, "get-saved-job", "owner", &protocol.GetSavedJobRequest{App: w.app}),
		w.method(rm, "discard-files", "owner", &protocol.DiscardFilesRequest{App: w.unused}),
		w.method(rm, "get-file-chunk", "node", &protocol.GetFileChunkRequest{App: w.app, Token: grant}),
		w.method(rm, "upload-logs", nodes),
		w.method(rm, "write-log-archive", "node", &protocol.WriteLogArchiveRequest{Token: grant}),
		w.method(rm, "list-logs", acting, &protocol.ListLogsRequest{App: w.app}),
		w.method(rm, "fetch-logs", acting, &protocol.FetchLogsRequest{App: w.app, Seqs: []uint64{1}}),
		w.method(rm, "upload-outputs", nodes),
		w.method(rm, "list-outputs", acting, &protocol.ListLogsRequest{App: w.app}),
		w.method(rm, "fetch-outputs", acting, &protocol.FetchLogsRequest{App: w.app, Seqs: []uint64{1 << 40}}), // Message 1 is a log's.
		w.method(rm, "list-log-archives", acting, &protocol.ListLogArchivesRequest{App: w.app}),
		w.method(rm, "read-log-archive", acting, &protocol.ReadLogArchiveRequest{App: w.app, Name: "node_" + w.container}),
	}
}

// credentialMethods make, check and end credentials.
func (w *world) credentialMethods(t *testing.T) []row {
	return []row{
		w.method(rm, "get-delegation-token", users),
		w.method(rm, "renew-delegation-token", "other", w.delegationToken(t).Parts()),
		w.method(rm, "cancel-delegation-token", "owner other", w.delegationToken(t).Parts()),
		w.method(rm, "system-credentials", "node", &protocol.SystemCredentialsRequest{App: w.app}),
		w.method(rm, "create-token", admin),
		w.method(rm, "list-tokens", audit),
		w.method(rm, "rotate-keys", admin),
		w.method(rm, "get-key-rotation", audit),
		w.method(rm, "renew-keys", people+" monitor "+nodes+" am"),
		w.method(replica, "offer-keys", nobody),
		w.method(replica, "get-key-status", nobody),
		w.method(rm, "revoke-tokens", admin),
		w.method(rm, "revoke-token-value", valid),
		w.method(rm, "renew-token", admin, &protocol.RenewTokenRequest{Id: "another"}),
		w.method(rm, "check-token", valid),
		w.method(rm, "end-session", people),
		w.method(rm, "sign-in", nobody),
		w.method(rm, "check-proof", nodes),
		w.method(rm, "impersonate", nobody, &protocol.ImpersonateRequest{User: "carol"}),
		w.method(rm, "get-groups", people),
		w.method(rm, "refresh-users", admin),
	}
}

// clusterMethods are those of admins, ApplicationMasters and nodes.
func (w *world) clusterMethods() []row {
	return []row{
		w.method(rm, "invite", admin),
		w.method(rm, "join", "invitation"),
		w.method(rm, "browser-ca", people),
		w.method(rm, "list-replicas", people+" am "+nodes),
		w.method(rm, "refresh-nodes", admin),
		w.method(rm, "refresh-queues", admin),
		w.method(rm, "get-config", audit),
		w.method(rm, "apply-config", admin, &protocol.ApplyConfigRequest{DryRun: true}),
		w.method(rm, "get-node-settings", nodes),
		w.method(rm, "compare-hosts", audit),
		w.method(rm, "cordon-node", admin),
		w.method(rm, "uncordon-node", admin),
		w.method(rm, "drain-node", admin),
		w.method(rm, "label-node", admin),
		w.method(rm, "resize-node", admin),
		w.method(rm, "forget-node", admin),
		w.method(rm, "transfer-leader", admin),
		w.method(rm, "remove-replica", admin),
		w.method(rm, "read-backup", admin),
		w.method(rm, "register-master", am),
		w.method(rm, "allocate", am),
		w.method(rm, "finish-master", am),
		w.method(rm, "register-node", nodes),
		w.method(rm, "node-heartbeat", nodes),
		w.method(rm, "unregister-node", nodes),
	}
}

// instanceMethods are those of one replica or node.
func (w *world) instanceMethods() []row {
	return []row{
		w.method(replica, "replica-status", people),
		w.method(replica, "explain-refusal", valid),
		w.method(replica, "claim-authenticator", nodes),
		w.method(replica, "find-connections", nobody),
		w.method(replica, "fetch-base", nobody),
		w.method(replica, "reload-users", nobody),
		w.method(replica, "compare-replica", nobody),
		w.method(replica, "verify-archive", audit),
		w.method(replica, "get-head", audit),
		w.method(replica, "get-digest", audit),
		w.method(replica, "seal-bundle", audit),
		w.method(replica, "read-bundle-page", audit),
		w.method(replica, "take-snapshot", admin),

		w.method(nm, "start-containers", am),
		w.method(nm, "stop-containers", am),
		w.method(nm, "container-statuses", am),
		w.method(nm, "resize-containers", am),
		w.method(nm, "deliver-signal", nobody),
		w.method(nm, "open-node-exec", nobody),
		w.method(nm, "read-node-exec", nobody),
		w.method(nm, "write-node-exec", nobody),
		w.method(nm, "measure-containers", nobody),
		w.method(nm, "request-heartbeat", nobody),
		w.method(nm, "compare-node", nobody),
	}
}

// subjects are all those that are no method of the caller's own.
func (w *world) subjects(owner, master caller) []row {
	return []row{
		w.publish(w.subject(rm, auth.Sender(owner.Principal), "kill-app"), "owner"),
		w.publish(w.subject(rm, auth.Sender(w.nodeToken.Principal), "unregister-node"), "node"),
		w.publish(w.subject(nm, auth.Sender(master.Principal), "stop-containers"), am),
		w.publish(w.subject(nm, auth.Sender(protocol.Principal{Role: protocol.RoleReplica, Name: "rm1"}), "deliver-signal"), nobody),
		w.publish("_INBOX."+auth.Sender(owner.Principal)+".reply", nobody),
		w.publish(rpc.LeaderSubject, nobody),
		w.publish("bobbin.logs.any", nobody),
		w.publish("$JS.API.INFO", nobody),
		w.publish("$JS.API.STREAM.LIST", nobody),
		w.publish("$JS.API.CONSUMER.LIST.any", nobody),
		w.publish("$JS.API.DIRECT.GET.any", nobody),
		w.publish("$JS.ACK.any.any.1.1.1.1.1", nobody),
		w.publish("$SYS.REQ.SERVER.PING", nobody),
		w.publish("$SYS.REQ.USER.INFO", nobody),
		w.publish("$SYS.REQ.ACCOUNT.PING.CONNZ", nobody),

		w.subscribe(rpc.LeaderSubject, valid),
		w.subscribe("_INBOX."+auth.Sender(owner.Principal)+".>", "owner"),
		w.subscribe(w.subject(nm, "*", "*"), "node"),
		w.subscribe(w.subject(rm, "*", "*"), nobody),
		w.subscribe(w.subject(replica, "*", "*"), nobody),
		w.subscribe("bobbin.nm.*.*.*", nobody),
		w.subscribe(">", nobody),
		w.subscribe("_INBOX.>", nobody),
		w.subscribe("_INBOX.*.*", nobody),
		w.subscribe("$JS.>", nobody),
		w.subscribe("$NRG.>", nobody),
		w.subscribe("$SYS.>", nobody),
	}
}

func (w *world) restRoutes() []row {
	return []row{
		w.route("replica", "GET /health", anyone),
		w.route("replica", "GET /sign-in/kerberos", anyone),
		w.route("replica", "POST /sign-in/kerberos", anyone),
		w.route("replica", "GET /isActive", anyone),
		w.route("replica", "GET /jmx", people),
		w.route("replica", "GET /ws/v1/cluster", anyone),
		w.route("replica", "GET /ws/v1/cluster/info", anyone),
		w.route("replica", "GET /ws/v1/cluster/userinfo", people),
		w.route("replica", "GET /ws/v1/cluster/metrics", people),
		w.route("replica", "GET /ws/v1/cluster/scheduler", people),
		w.route("replica", "GET /ws/v1/cluster/nodes", people),
		w.route("replica", "GET /ws/v1/cluster/nodes/{node}", people),
		w.route("replica", "GET /ws/v1/cluster/nodes/{node}/get-labels", people),
		w.route("replica", "POST /ws/v1/cluster/nodes/{node}/replace-labels", admin),
		w.route("replica", "POST /ws/v1/cluster/nodes/{node}/resource", admin, `{"resource":{}}`),
		w.route("replica", "GET /ws/v1/cluster/label-mappings", people),
		w.route("replica", "GET /ws/v1/cluster/get-node-labels", people),
		w.route("replica", "GET /ws/v1/cluster/get-node-to-labels", people),
		w.route("replica", "GET /ws/v1/cluster/appstatistics", people),
		w.route("replica", "GET /ws/v1/cluster/apps", people),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/state", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/queue", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/priority", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/timeouts", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/timeouts/{type}", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/appattempts", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/appattempts/{attempt}", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/containers", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/appattempts/{attempt}/containers", viewing),
		w.route("replica", "GET /ws/v1/cluster/apps/{app}/appattempts/{attempt}/containers/{container}", viewing),
		w.route("replica", "GET /ws/v1/cluster/containers/{container}/logs/{file...}", acting),
		w.route("replica", "GET /ws/v1/cluster/containers/{container}/logs", acting),
		w.route("replica", "POST /ws/v1/cluster/containers/{container}/signal/{command}", acting),
		w.route("replica", "POST /ws/v1/cluster/delegation-token", users, `{"renewer":"bob"}`),
		w.route("replica", "POST /ws/v1/cluster/delegation-token/expiration", people),
		w.route("replica", "DELETE /ws/v1/cluster/delegation-token", people),
		w.route("replica", "POST /ws/v1/cluster/apps/new-application", users),
		w.route("replica", "POST /ws/v1/cluster/apps", users, `{"application-id":"application_1_0001","unmanaged-AM":true}`),
		w.route("replica", "PUT /ws/v1/cluster/apps/{app}/state", acting, `{"state":"KILLED"}`),
		w.route("replica", "PUT /ws/v1/cluster/apps/{app}/queue", acting, `{"queue":"default"}`),
		w.route("replica", "PUT /ws/v1/cluster/apps/{app}/priority", acting, `{"priority":0}`),
		w.route("replica", "PUT /ws/v1/cluster/apps/{app}/timeout", acting, `{"type":"LIFETIME","expiryTime":"UNLIMITED"}`),
		w.route("replica", "GET /ws/v1/history", people),
		w.route("replica", "GET /ws/v1/history/stream", people),
		w.route("replica", "GET /ws/v1/history/usage", people),
		w.route("replica", "/proxy/", anyone), // It only leads to the proxy's port.
		w.route("proxy", "/proxy/", acting),
		w.route("proxy", "GET /enter", nobody), // It takes only a ticket.

		w.route("node", "GET /ws/v1/node", people),
		w.route("node", "GET /ws/v1/node/info", people),
		w.route("node", "GET /ws/v1/node/apps", people),
		w.route("node", "GET /ws/v1/node/apps/{app}", viewing),
		w.route("node", "GET /ws/v1/node/containers", people),
		w.route("node", "GET /ws/v1/node/containers/{container}", viewing),
		w.route("node", "GET /ws/v1/node/containers/{container}/logs", acting),
		w.route("node", "GET /ws/v1/node/containers/{container}/logs/{file...}", acting),
		w.route("node", "GET /ws/v1/node/containerlogs/{container}", acting),
		w.route("node", "GET /ws/v1/node/containerlogs/{container}/{file...}", acting),
		w.route("node", "GET /node/containerlogs/{container}/", anyone), // It only leads to the console.
	}
}

func (w *world) monitoringRoutes(door string) []row {
	return []row{
		w.route(door, "GET /healthz", anyone),
		w.route(door, "GET /readyz", anyone),
		w.route(door, "GET /metrics", "monitor auditor admin"),
		w.route(door, "GET /debug/pprof/", admin),
		w.route(door, "GET /debug/pprof/profile", admin),
		w.route(door, "GET /debug/pprof/trace", admin),
	}
}

func (w *world) consoleRoutes() []row {
	return []row{
		// These are the same files for everyone.
		w.route("replica", "GET /{$}", anyone),
		w.route("replica", "GET /cluster", anyone),
		w.route("replica", "GET /cluster/{$}", anyone),
		w.route("replica", "GET /cluster/assets/", anyone),
		w.route("replica", "GET /cluster/apps", anyone),
		w.route("replica", "GET /cluster/apps/{state}", anyone),
		w.route("replica", "GET /cluster/app/{id}", anyone),
		w.route("replica", "GET /cluster/ui/{id}", anyone),
		w.route("replica", "GET /cluster/nodes", anyone),
		w.route("replica", "GET /cluster/node/{id}", anyone),
		w.route("replica", "GET /cluster/scheduler", anyone),
		w.route("replica", "GET /cluster/history", anyone),

		w.route("replica", "POST /cluster/api/tickets", people),
		w.route("replica", "POST /cluster/api/sign-in", people),
		// These take only what the provider has proved.
		w.route("replica", "GET /cluster/callback", anyone),
		w.route("replica", "GET /sign-in/methods", anyone),
		w.route("replica", "POST /sign-in/oidc/begin", anyone),
		w.route("replica", "POST /sign-in/oidc/device", anyone),
		w.route("replica", "POST /sign-in/oidc/token", anyone),
		w.route("replica", "POST /cluster/api/oidc-session", anyone),
		w.route("replica", "POST /cluster/api/handover", people),
		w.route("replica", "POST /cluster/api/session", nobody), // It takes only a ticket.
		w.route("replica", "POST /cluster/api/sign-out", people),
		w.route("replica", "GET /cluster/api/replicas", people),
		w.route("replica", "GET /cluster/api/metrics", people),
		w.route("replica", "GET /cluster/api/utilization", people),
		w.route("replica", "GET /cluster/api/queues", people),
		w.route("replica", "GET /cluster/api/nodes", people),
		w.route("replica", "GET /cluster/api/nodes/{id}", people),
		w.route("replica", "GET /cluster/api/events", people),
		w.route("replica", "GET /cluster/api/elections", people),
		w.route("replica", "GET /cluster/api/causes", people),
		w.route("replica", "GET /cluster/api/apps", people),
		w.route("replica", "GET /cluster/api/apps/{id}", viewing),
		w.route("replica", "GET /cluster/api/apps/{id}/containers", viewing),
		w.route("replica", "GET /cluster/api/apps/{id}/logs", acting),
		w.route("replica", "POST /cluster/api/apps/{id}/ui", acting, "{}"),
		w.route("replica", "POST /cluster/api/apps/{id}/kill", acting, "{}"),
	}
}

func (w *world) calls() []row {
	const client, master, node, rmadmin = yarn.ClientProtocol, yarn.AMProtocol, yarn.ContainerProtocol, yarn.AdminProtocol
	app, attempt, container := firstField(yarn.AppIDOf(w.app)), firstField(yarn.AttemptIDOf(w.attempt)), firstField(yarn.ContainerIDOf(w.container))
	lifetime := []*yarn.Expiry{{Type: yarn.TimeoutType_LIFETIME, Time: "2099-01-01T00:00:00.000+0000"}}
	return []row{
		w.call(client, "getNewApplication", users),
		w.call(client, "submitApplication", users, &yarn.SubmitRequest{Context: &yarn.SubmitRequest_Context{Id: yarn.AppIDOf("application_1_0001"), Unmanaged: true}}),
		w.call(client, "getApplicationReport", viewing, app),
		w.call(client, "getApplications", people),
		w.call(client, "forceKillApplication", acting, firstField(yarn.AppIDOf(w.ended))),
		w.call(client, "moveApplicationAcrossQueues", acting, app),
		w.call(client, "updateApplicationPriority", acting, app),
		w.call(client, "updateApplicationTimeouts", acting, &yarn.TimeoutsRequest{Id: yarn.AppIDOf(w.app), Timeouts: lifetime}),
		w.call(client, "getApplicationAttempts", viewing, app),
		w.call(client, "getApplicationAttemptReport", viewing, attempt),
		w.call(client, "getContainers", viewing, attempt),
		w.call(client, "getContainerReport", viewing, container),
		w.call(client, "getClusterMetrics", people),
		w.call(client, "getClusterNodes", people),
		w.call(client, "getClusterNodeLabels", people),
		w.call(client, "getNodeToLabels", people),
		w.call(client, "getLabelsToNodes", people),
		w.call(client, "getClusterNodeAttributes", people),
		w.call(client, "getAttributesToNodes", people),
		w.call(client, "getNodesToAttributes", people),
		w.call(client, "getResourceTypeInfo", people),
		w.call(client, "getQueueInfo", people),
		w.call(client, "getQueueUserAcls", people),
		w.call(master, "registerApplicationMaster", am),
		w.call(master, "allocate", am),
		w.call(master, "finishApplicationMaster", am),
		w.call(rmadmin, "refreshNodes", admin),
		w.call(rmadmin, "refreshQueues", admin),
		w.call(rmadmin, "refreshClusterMaxPriority", admin),
		w.call(rmadmin, "refreshServiceAcls", admin),
		w.call(rmadmin, "refreshAdminAcls", admin),
		w.call(rmadmin, "refreshSuperUserGroupsConfiguration", admin),
		w.call(rmadmin, "refreshUserToGroupsMappings", admin),
		w.call(rmadmin, "getGroupsForUser", people),
		w.call(rmadmin, "checkForDecommissioningNodes", people),
		w.call(yarn.HAProtocol, "monitorHealth", valid+" "+tokenless),
		w.call(yarn.HAProtocol, "getServiceStatus", valid+" "+tokenless),
		w.call(node, "startContainers", am),
		w.call(node, "stopContainers", am),
		w.call(node, "getContainerStatuses", am),
		w.call(node, "updateContainer", am),
		w.call(node, "increaseContainersResource", am),
		w.call(node, "getLocalizationStatuses", am),
		// The container is ann's, and the am is another application's.
		w.call(node, "signalToContainer", nobody, &yarn.SignalRequest{Id: yarn.ContainerIDOf(w.container), Command: yarn.SignalRequest_OUTPUT_THREAD_DUMP}),
	}
}

// absentCalls only say that Bobbin lacks the feature.
func (w *world) absentCalls() []row {
	return []row{
		w.call(yarn.ClientProtocol, "getResourceProfiles", valid),
		w.call(yarn.ClientProtocol, "getResourceProfile", valid),
		w.call(yarn.ClientProtocol, "getNewReservation", valid),
		w.call(yarn.ClientProtocol, "submitReservation", valid),
		w.call(yarn.ClientProtocol, "updateReservation", valid),
		w.call(yarn.ClientProtocol, "deleteReservation", valid),
		w.call(yarn.ClientProtocol, "listReservations", valid),
		w.call(yarn.ClientProtocol, "getDelegationToken", users),
		w.call(yarn.ClientProtocol, "renewDelegationToken", users),
		w.call(yarn.ClientProtocol, "cancelDelegationToken", users),
	}
}

func (w *world) shufflePorts() []row {
	return []row{
		w.shuffleRow(shuffle.Service, "secret", w.fetchFile),
		w.shuffleRow(mapReduceShuffle, "secret", w.fetchMapOutput),
		w.shuffleRow(tezShuffle, "secret", w.fetchMapOutput),
		w.shuffleRow(sparkShuffle, "secret", w.askForSparksDirs),
	}
}

// lastRows end the application that the others are about.
func (w *world) lastRows() []row {
	return []row{
		w.call(yarn.ClientProtocol, "signalToContainer", acting, &yarn.SignalRequest{Id: yarn.ContainerIDOf(w.container), Command: yarn.SignalRequest_OUTPUT_THREAD_DUMP}),
		w.call(yarn.ClientProtocol, "failApplicationAttempt", acting, firstField(yarn.AttemptIDOf(w.attempt))),
		w.method(rm, "kill-container", acting, &protocol.GetContainerRequest{Container: w.spare}),
	}
}
