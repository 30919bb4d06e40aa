package ipc

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/digestmd5"
	"github.com/bobbin-rm/bobbin/internal/kerberos"
)

// The ways to authenticate, as SASL's negotiation names them.
const (
	tokenMethod    = "TOKEN"
	kerberosMethod = "KERBEROS"
	simpleMethod   = "SIMPLE"

	digestMechanism = "DIGEST-MD5"
	gssapiMechanism = "GSSAPI"
)

// maxSASLBytes has room for a ticket that lists many groups, as Active Directory's do.
const maxSASLBytes = kerberos.MaxTokenBytes

var (
	// ErrProtection is a client's error for a server that offers none of its levels.
	ErrProtection = digestmd5.ErrNoCommonQOP
	// ErrNoMethod is a client's error for a server that takes none of its credentials, or asks for none.
	ErrNoMethod = errors.New("the server does not authenticate as this client does")
)

// authenticate returns the user that is still to be named in the connection's context.
func (c *Client) authenticate(ctx context.Context) (*ConnectionContext_User, error) {
	d := c.dialer
	offer, err := c.exchange(&Sasl{State: Sasl_NEGOTIATE.Enum()})
	if err != nil {
		return nil, err
	}
	if offer.GetState() == Sasl_SUCCESS {
		if !d.FallBackToSimple {
			return nil, errors.Wrap(ErrNoMethod, "it has only simple authentication, which proves and protects nothing")
		}
		return d.claim(), nil
	}
	var methods []string
	for _, auth := range offer.Auths {
		switch method := auth.GetMethod(); {
		case method == tokenMethod && auth.GetMechanism() == digestMechanism && d.hasToken():
			if d.RealUser == "" {
				return nil, c.proveToken(auth)
			}
			return d.claim(), c.proveToken(auth)
		case method == kerberosMethod && auth.GetMechanism() == gssapiMechanism && d.Kerberos != nil:
			user := &ConnectionContext_User{Name: cmp.Or(d.User, d.Kerberos.Principal().String())}
			return user, c.proveTicket(ctx, auth)
		case method == simpleMethod && d.FallBackToSimple:
			return d.claim(), c.send(SASLCallID, initiate(auth, nil)) // It is not answered.
		}
		methods = append(methods, auth.GetMethod())
	}
	return nil, errors.Wrapf(ErrNoMethod, "it offers %.100s", strings.Join(methods, ", "))
}

func initiate(auth *Sasl_Auth, token []byte) *Sasl {
	auth.Challenge = nil
	return &Sasl{State: Sasl_INITIATE.Enum(), Token: token, Auths: []*Sasl_Auth{auth}}
}

func (c *Client) exchange(request *Sasl) (*Sasl, error) {
	if err := c.send(SASLCallID, request); err != nil {
		return nil, err
	}
	reply := &Sasl{}
	_, err := c.receive(SASLCallID, maxSASLBytes, reply)
	return reply, err
}

// step returns the token of the server's next message, which must be in the given state.
func (c *Client) step(request *Sasl, due Sasl_State) ([]byte, error) {
	reply, err := c.exchange(request)
	if err != nil {
		return nil, err
	}
	if reply.GetState() != due {
		return nil, errors.Newf("the server's SASL state is %s, where %s was due", reply.GetState(), due)
	}
	return reply.Token, nil
}

func (c *Client) proveToken(auth *Sasl_Auth) error {
	digest := digestmd5.Client{
		Username: base64.StdEncoding.EncodeToString(c.dialer.Token.GetIdentifier()),
		Password: base64.StdEncoding.EncodeToString(c.dialer.Token.GetPassword()),
		URI:      auth.GetProtocol() + "/" + auth.ServerId,
		QOPs:     c.dialer.Protection.orAny().QOPs(),
	}
	response, err := digest.Respond(auth.Challenge)
	if err != nil {
		return err
	}
	proof, err := c.step(initiate(auth, response), Sasl_SUCCESS)
	if err != nil {
		return err
	}
	session, err := digest.Finish(proof)
	if err != nil {
		return err
	}
	c.stream.layer = digestLayer(session)
	return nil
}

func (c *Client) proveTicket(ctx context.Context, auth *Sasl_Auth) error {
	server := cmp.Or(c.dialer.ServerPrincipal, auth.GetProtocol()+"/"+auth.ServerId)
	handshake, request, err := c.dialer.Kerberos.Start(ctx, server)
	if err != nil {
		return err
	}
	reply, err := c.step(initiate(auth, request), Sasl_CHALLENGE)
	if err != nil {
		return err
	}
	security, err := handshake.Finish(reply)
	if err != nil {
		return err
	}
	token, err := c.step(&Sasl{State: Sasl_RESPONSE.Enum(), Token: []byte{}}, Sasl_CHALLENGE)
	if err != nil {
		return err
	}
	offer, err := readTerms(security, token)
	if err != nil {
		return err
	}
	accepted := c.dialer.Protection.orAny()
	level := (offer.levels & accepted).strongest()
	if level == 0 {
		return errors.Wrapf(ErrProtection, "offered %s, accepted %s", offer.levels, accepted)
	}
	if token, err = wrapTerms(security, level); err != nil {
		return err
	}
	if _, err := c.step(&Sasl{State: Sasl_RESPONSE.Enum(), Token: token}, Sasl_SUCCESS); err != nil {
		return err
	}
	c.stream.layer, err = gssapiLayer(security, level, offer.bufferBytes)
	return err
}
