package decide

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// AddCancelledDelegationToken passes over the count, which takes a scan for each token.
func (b *Batch) AddCancelledDelegationToken(holder protocol.Principal, lifeMs int64) {
	b.actAs(holder)
	b.emitCluster(b.tokenCreated(holder, lifeMs))
	b.emitCluster(&events.TokenDelegated{IssuedId: holder.TokenID})
	b.revoke(b.state.Token(holder.TokenID))
}
