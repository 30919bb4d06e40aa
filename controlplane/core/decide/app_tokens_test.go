package decide_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

func newUpgradedCluster(t *testing.T) *cluster {
	c := newCluster(t)
	require.NoError(t, c.do(func(b *decide.Batch) error {
		return b.RaiseVersion([]string{"rm"}, map[string]uint32{"rm": events.SupportedVersion()})
	}))
	return c
}

// submitWithToken returns the application's claim on the token, which it names twice. It has been renewed once.
func (c *cluster) submitWithToken(owner, file string) *projections.AppToken {
	token := decide.HadoopToken{Kind: "HDFS_DELEGATION_TOKEN", Service: "ha-hdfs:prod", File: []byte(file)}
	secrets := decide.LaunchSecrets{Tokens: []decide.HadoopToken{token, token}, ClientSecret: []byte(file)}
	request := &protocol.SubmitAppRequest{Master: launch, MasterResource: &events.Resource{MemoryMib: 1024, Vcores: 1}}
	require.NoError(c.t, c.do(func(b *decide.Batch) error {
		request.App = b.NewApp(user(owner))
		return b.SubmitAppWith(user(owner), request, secrets)
	}))
	claim := c.state.PendingAppToken(request.App)
	require.NoError(c.t, c.do(func(b *decide.Batch) error { return b.RecordAppTokenRenewal(claim, 1000) }))
	require.Nil(c.t, c.state.PendingAppToken(request.App))
	return claim
}

func (c *cluster) isDueToBeCancelled(claim *projections.AppToken) (due bool) {
	require.NoError(c.t, c.do(func(b *decide.Batch) error {
		due = b.ReleaseUnlessLast(claim) != nil
		return nil
	}))
	return due
}

func TestTokensAreSharedAcrossASnapshotAndLeaveNoTraceInHistory(t *testing.T) {
	const secret = "the token's password"
	c := newUpgradedCluster(t)
	first := c.submitWithToken("ann", secret)
	c.takeOver()
	second, bobs, other := c.submitWithToken("ann", secret), c.submitWithToken("bob", secret), c.submitWithToken("ann", "x")
	require.Equal(t, fmt.Sprint(first.Seq), first.Spec.Id, "the ID owes nothing to the secret")
	require.Equal(t, first.Spec.Id, second.Spec.Id)
	require.NotContains(t, []string{bobs.Spec.Id, other.Spec.Id}, first.Spec.Id)

	for _, batch := range c.log {
		for _, record := range batch.Records {
			require.NotContains(t, string(record.Data), secret, "this part is archived and hashed")
		}
	}
	public := c.machine.WorkingCopy()
	require.Contains(t, string(snapshot(t, public)), secret)
	public.DropSecrets()
	require.NotContains(t, string(snapshot(t, public)), secret)

	require.False(t, c.isDueToBeCancelled(first))
	require.True(t, c.isDueToBeCancelled(second))
	c.takeOver()
	require.True(t, c.isDueToBeCancelled(second), "a new leader finds the cancellation")
}

// A restore may be a drill, beside a cluster whose applications run on.
func TestARestoredClusterCancelsNoTokenOfItsBackup(t *testing.T) {
	c := newUpgradedCluster(t)
	before := c.submitWithToken("ann", "before")
	b := decide.NewBatch(c.state, c.policy, "rm", c.now)
	b.RecordRestore("backup", "second", 1)
	require.Nil(t, b.ReleaseUnlessLast(before))
	require.Nil(t, c.state.AppToken(before.App, before.Spec.Id))
}

func TestDelegationTokensAreCountedAndOutlastASnapshot(t *testing.T) {
	const limit = 10000
	c := newUpgradedCluster(t)
	holder := func(name string, n int) protocol.Principal {
		return protocol.Principal{Role: protocol.RoleUser, Name: name, TokenID: fmt.Sprint("dt-", name, n)}
	}
	issue := func(name string, n int) func(*decide.Batch) error {
		return func(b *decide.Batch) error {
			terms := decide.DelegationTerms{Renewer: "oozie", RenewIntervalMs: 1000, MaxLifeMs: 5000}
			_, err := b.IssueDelegationToken(user(name), holder(name, n), terms)
			return err
		}
	}
	var all []func(*decide.Batch) error
	for n := range limit {
		all = append(all, issue("ann", n))
	}
	require.NoError(t, c.do(all...))
	c.takeOver()
	require.NoError(t, access.CheckToken(c.state, holder("ann", 0)))
	require.ErrorIs(t, c.do(issue("ann", limit)), protocol.ErrOverLimit)
	require.NoError(t, c.do(issue("bob", 0)))

	require.NoError(t, c.do(func(b *decide.Batch) error { return b.CancelDelegationToken(user("oozie"), holder("ann", 0)) }))
	require.NoError(t, c.do(issue("ann", limit)))
	c.takeOver()
	require.ErrorContains(t, access.CheckToken(c.state, holder("ann", 0)), "was revoked")
}

func TestCancelledDelegationTokensAreCounted(t *testing.T) {
	const limit = 100_000
	c := newUpgradedCluster(t)
	b := decide.NewBatch(c.state, c.policy, "rm", c.now)
	holder := func(name string, n int) protocol.Principal {
		return protocol.Principal{Role: protocol.RoleUser, Name: name, TokenID: fmt.Sprint("dt-", name, n)}
	}
	issue := func(name string, n int) error {
		_, err := b.IssueDelegationToken(user(name), holder(name, n), decide.DelegationTerms{RenewIntervalMs: 1000, MaxLifeMs: 1000})
		return err
	}
	for n := range limit {
		b.AddCancelledDelegationToken(holder("ann", n), 1000)
	}
	require.NoError(t, issue("ann", limit))
	require.NoError(t, b.CancelDelegationToken(user("ann"), holder("ann", limit)))
	err := issue("ann", limit+1)
	require.ErrorIs(t, err, protocol.ErrOverLimit)
	require.ErrorContains(t, err, "cancelled delegation tokens of ann")
	require.NoError(t, issue("bob", 0))
}
