// Package front binds each call to its service method. Its subpackages are the front ends.
//
// NATS, Hadoop IPC and HTTPS all reach the services through the rpc.Server that these tables fill,
// so the checks of roles and tokens, the bound on a sender's open requests, the meters and the
// count of refusals apply once to all of them. Package rpc lists the roles of each call.
package front

import (
	"context"

	"github.com/bobbin-rm/bobbin/controlplane/admin/audit"
	"github.com/bobbin-rm/bobbin/controlplane/admin/backup"
	"github.com/bobbin-rm/bobbin/controlplane/admin/membership"
	"github.com/bobbin-rm/bobbin/controlplane/admin/rotation"
	"github.com/bobbin-rm/bobbin/controlplane/front/natsserver"
	"github.com/bobbin-rm/bobbin/controlplane/front/tokenguard"
	"github.com/bobbin-rm/bobbin/controlplane/renewer"
	"github.com/bobbin-rm/bobbin/controlplane/service"
	"github.com/bobbin-rm/bobbin/controlplane/store/filestore"
	"github.com/bobbin-rm/bobbin/controlplane/store/logstore"
	"github.com/bobbin-rm/bobbin/controlplane/users"
	"github.com/bobbin-rm/bobbin/internal/hostconf"
	"github.com/bobbin-rm/bobbin/internal/kerberos/sharedcache"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Leader has the services of one term.
type Leader struct {
	Clients service.ClientRMService
	AMs     service.ApplicationMasterService
	Nodes   service.ResourceTrackerService
	Admin   service.AdminService
	Config  service.ConfigService
	History service.HistoryService
	Tokens  service.TokenService
	Users   service.UserService
	Joins   service.JoinService
	Members *membership.Manager
	Keys    *rotation.Manager
	Backups *backup.Service
	Logs    *logstore.Service
	Files   *filestore.Service

	Delegation service.DelegationTokenService
	Renewer    *renewer.DelegationTokenRenewer
}

// Route binds the calls that only the leader answers.
func (l Leader) Route(s *rpc.Server) {
	s.Admit = l.Users.Identify
	s.Locate = service.NewLocator(l.Users.Leader).Locate
	l.routeYARN(s)
	l.routeCredentials(s)
	l.routeMembership(s)
	l.routeStores(s)
}

func (l Leader) routeYARN(s *rpc.Server) {
	rpc.NewApp.Handle(s, l.Clients.NewApp)
	rpc.SubmitApp.Handle(s, l.Clients.SubmitApp)
	rpc.KillApp.Handle(s, l.Clients.KillApp)
	rpc.MoveApp.Handle(s, l.Clients.MoveApp)
	rpc.SetAppPriority.Handle(s, l.Clients.SetAppPriority)
	rpc.SetAppLifetime.Handle(s, l.Clients.SetAppLifetime)
	rpc.ScaleApp.Handle(s, l.Clients.ScaleApp)
	rpc.ListEndpoints.Handle(s, l.Clients.ListEndpoints)
	rpc.ListQueues.Handle(s, l.Clients.ListQueues)
	rpc.GetApp.Handle(s, l.Clients.GetApp)
	rpc.ListApps.Handle(s, l.Clients.ListApps)
	rpc.ListContainers.Handle(s, l.Clients.ListContainers)
	rpc.GetContainer.Handle(s, l.Clients.GetContainer)
	rpc.KillContainer.Handle(s, l.Clients.KillContainer)
	rpc.SignalContainer.Handle(s, l.Clients.SignalContainer)
	rpc.OpenExec.Handle(s, l.Clients.OpenExec)
	rpc.ReadExec.Handle(s, l.Clients.ReadExec)
	rpc.WriteExec.Handle(s, l.Clients.WriteExec)
	rpc.Top.Handle(s, l.Clients.Top)
	rpc.GetNode.Handle(s, l.Clients.GetNode)
	rpc.ListNodes.Handle(s, l.Clients.ListNodes)
	rpc.GetMetrics.Handle(s, l.Clients.GetMetrics)
	rpc.GetSeq.Handle(s, l.Clients.GetSeq)

	rpc.RegisterApplicationMaster.Handle(s, l.AMs.RegisterApplicationMaster)
	rpc.Allocate.Handle(s, l.AMs.Allocate)
	rpc.FinishApplicationMaster.Handle(s, l.AMs.FinishApplicationMaster)

	rpc.RegisterNode.Handle(s, l.Nodes.RegisterNode)
	rpc.NodeHeartbeat.Handle(s, l.Nodes.NodeHeartbeat)
	rpc.UnregisterNode.Handle(s, l.Nodes.UnregisterNode)

	rpc.GetHadoopAccess.Handle(s, l.Admin.GetHadoopAccess)
	rpc.GetHDFSSettings.Handle(s, l.Admin.GetHDFSSettings)
	rpc.RefreshNodes.Handle(s, l.Admin.RefreshNodes)
	rpc.RefreshQueues.Handle(s, l.Admin.RefreshQueues)
	rpc.CordonNode.Handle(s, l.Admin.CordonNode)
	rpc.UncordonNode.Handle(s, l.Admin.UncordonNode)
	rpc.DrainNode.Handle(s, l.Admin.DrainNode)
	rpc.LabelNode.Handle(s, l.Admin.LabelNode)
	rpc.ResizeNode.Handle(s, l.Admin.ResizeNode)
	rpc.ForgetNode.Handle(s, l.Admin.ForgetNode)
}

func (l Leader) routeCredentials(s *rpc.Server) {
	rpc.CreateToken.Handle(s, l.Tokens.CreateToken)
	rpc.ListTokens.Handle(s, l.Tokens.ListTokens)
	rpc.RevokeTokens.Handle(s, l.Tokens.RevokeTokens)
	rpc.RevokeTokenValue.Handle(s, l.Tokens.RevokeTokenValue)
	rpc.RenewToken.Handle(s, l.Tokens.RenewToken)
	rpc.CheckToken.Handle(s, l.Users.CheckToken)
	rpc.EndSession.Handle(s, l.Tokens.EndSession)

	rpc.SignIn.Handle(s, l.Users.SignIn)
	rpc.CheckProof.Handle(s, l.Users.CheckProof)
	rpc.Impersonate.Handle(s, l.Users.Impersonate)
	rpc.GetGroups.Handle(s, l.Users.GetGroups)
	rpc.RefreshUsers.Handle(s, l.Users.RefreshUsers)

	rpc.GetDelegationToken.Handle(s, l.Delegation.GetDelegationToken)
	rpc.RenewDelegationToken.Handle(s, l.Delegation.RenewDelegationToken)
	rpc.CancelDelegationToken.Handle(s, l.Delegation.CancelDelegationToken)
	rpc.GetSystemCredentials.Handle(s, l.Renewer.GetSystemCredentials)
}

func (l Leader) routeMembership(s *rpc.Server) {
	rpc.Invite.Handle(s, l.Joins.Invite)
	rpc.Join.Handle(s, l.Joins.Join)
	rpc.GetBrowserCA.Handle(s, l.Joins.GetBrowserCA)
	rpc.ListReplicas.Handle(s, l.Joins.ListReplicas)
	rpc.TransferLeader.Handle(s, l.Members.TransferLeader)
	rpc.RemoveReplica.Handle(s, l.Members.RemoveReplica)
	rpc.ReadBackup.Handle(s, l.Backups.ReadBackup)
	rpc.RotateKeys.Handle(s, l.Keys.RotateKeys)
	rpc.GetKeyRotation.Handle(s, l.Keys.GetKeyRotation)
	rpc.RenewKeys.Handle(s, l.Keys.RenewKeys)
}

func (l Leader) routeStores(s *rpc.Server) {
	rpc.GetConfig.Handle(s, l.Config.GetConfig)
	rpc.ApplyConfig.Handle(s, l.Config.ApplyConfig)
	rpc.GetNodeSettings.Handle(s, l.Config.GetNodeSettings)
	rpc.CompareHosts.Handle(s, l.Config.CompareHosts)

	rpc.History.Handle(s, l.History.GetHistory)
	rpc.GetUsage.Handle(s, l.History.GetUsage)
	rpc.GetUtilization.Handle(s, l.History.GetUtilization)
	rpc.RecordExport.Handle(s, l.History.RecordExport)
	rpc.RecordRefusals.Handle(s, l.History.RecordRefusals)

	rpc.UploadLogs.Handle(s, l.Logs.UploadLogs)
	rpc.ListLogs.Handle(s, l.Logs.ListLogs)
	rpc.FetchLogs.Handle(s, l.Logs.FetchLogs)
	rpc.UploadOutputs.Handle(s, l.Logs.UploadOutputs)
	rpc.ListOutputs.Handle(s, l.Logs.ListOutputs)
	rpc.FetchOutputs.Handle(s, l.Logs.FetchOutputs)
	rpc.ListLogArchives.Handle(s, l.Logs.ListLogArchives)
	rpc.ReadLogArchive.Handle(s, l.Logs.ReadLogArchive)
	rpc.WriteLogArchive.Handle(s, l.Logs.WriteLogArchive)

	rpc.ReserveFiles.Handle(s, l.Files.ReserveFiles)
	rpc.PutFileChunk.Handle(s, l.Files.PutFileChunk)
	rpc.DiscardFiles.Handle(s, l.Files.DiscardFiles)
	rpc.GetFileChunk.Handle(s, l.Files.GetFileChunk)
	rpc.SaveJob.Handle(s, l.Files.SaveJob)
	rpc.GetSavedJob.Handle(s, l.Files.GetSavedJob)
}

// Replica has the services that outlast terms.
type Replica struct {
	Self    *service.ReplicaService
	Audits  *audit.Service
	Tokens  *tokenguard.Guard
	NATS    *natsserver.Server
	Replays sharedcache.Service
	Keys    rotation.ReplicaService
	Users   *users.Directory
	Host    *hostconf.Host
}

// Route binds the calls that every replica answers.
func (r Replica) Route(s *rpc.Server) {
	s.Admit = func(ctx context.Context, caller protocol.Principal, method string) (protocol.Principal, error) {
		// These must work with no leader. Whoever asks for the status has been let in by a front end.
		if method == rpc.GetReplicaStatus.Name || method == rpc.ExplainRefusal.Name {
			return caller, nil
		}
		return r.Tokens.Confirm(ctx, caller)
	}

	rpc.GetReplicaStatus.Handle(s, r.Self.GetReplicaStatus)
	rpc.GetDigest.Handle(s, r.Self.GetDigest)
	rpc.TakeSnapshot.Handle(s, r.Self.TakeSnapshot)
	rpc.FetchBase.Handle(s, r.Self.FetchBase)

	rpc.VerifyArchive.Handle(s, r.Audits.VerifyArchive)
	rpc.GetHead.Handle(s, r.Audits.GetHead)
	rpc.SealBundle.Handle(s, r.Audits.SealBundle)
	rpc.ReadBundlePage.Handle(s, r.Audits.ReadBundlePage)

	rpc.ExplainRefusal.Handle(s, r.NATS.ExplainRefusal)
	rpc.ReloadUsers.Handle(s, r.Users.Reload)
	rpc.CompareReplica.Handle(s, r.Host.Compare)
	rpc.ClaimAuthenticator.Handle(s, r.Replays.ClaimAuthenticator)
	rpc.FindConnections.Handle(s, r.NATS.FindConnections)
	rpc.OfferKeys.Handle(s, r.Keys.OfferKeys)
	rpc.GetKeyStatus.Handle(s, r.Keys.GetKeyStatus)
}
