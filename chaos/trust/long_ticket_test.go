package trust

import (
	"net/http"
	"testing"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/kerberos/realmtest"
)

// longTicket is as long as Active Directory's get, for a user in very many groups. MIT's KDC makes none such.
func (c *company) longTicket(t *testing.T, holder caller, service string) []byte {
	const activeDirectoryLimit = 48_000
	keys, err := keytab.Load(realmtest.Keytab(t, c.home, service))
	require.NoError(t, err)
	short := holder.ticket(t, service)
	var token spnego.KRB5Token
	require.NoError(t, token.Unmarshal(short))
	ticket := &token.APReq.Ticket
	key, version, err := keys.GetEncryptionKey(ticket.SName, ticket.Realm, ticket.EncPart.KVNO, ticket.EncPart.EType)
	require.NoError(t, err)
	require.NoError(t, ticket.Decrypt(key))

	part := ticket.DecryptedEncPart
	part.AuthorizationData = append(part.AuthorizationData,
		types.AuthorizationDataEntry{ADType: 1, ADData: make([]byte, activeDirectoryLimit-len(short))})
	plain, err := asn1.Marshal(part)
	require.NoError(t, err)
	plain = asn1tools.AddASNAppTag(plain, asnAppTag.EncTicketPart)
	ticket.EncPart, err = crypto.GetEncryptedData(plain, key, keyusage.KDC_REP_TICKET, version)
	require.NoError(t, err)
	ticket.DecryptedEncPart = messages.EncTicketPart{} // Or it would be sent in clear too.
	long, err := token.Marshal()
	require.NoError(t, err)
	require.InDelta(t, activeDirectoryLimit, len(long), 100)
	return long
}

func (c *company) checkLongTickets(t *testing.T) {
	ann := c.kinit(t, c.home, "ann")
	in, answer := showTicket(t, c.hadoop, c.longTicket(t, ann, rmService))
	require.True(t, in, answer)
	in, answer = postTicket(t, c.http, c.longTicket(t, ann, rmService))
	require.True(t, in, answer)
	for _, url := range []string{c.http + "/ws/v1/cluster/info", c.nodeHTTP + "/ws/v1/node/info"} {
		status, text := fetch(t, "GET", url, "", "", negotiate(c.longTicket(t, ann, httpService))...)
		require.Equal(t, http.StatusOK, status, text)
	}
}
