package renewer

import (
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/controlplane/core/decide"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/projections"
)

// unmanagedKinds have no renewal in Hadoop either, so there is nothing to say of them.
var unmanagedKinds = []string{
	yarn.AMKind, yarn.NodeKind, yarn.ContainerKind, yarn.ClientKind,
	"mapreduce.job", "tez.job", "HBASE_AUTH_TOKEN", "HIVE_DELEGATION_TOKEN",
	yarn.S3AKindPrefix + "Full", yarn.S3AKindPrefix + "Session", yarn.S3AKindPrefix + "Role",
}

// TokensOf returns the tokens of a launch that ask to be renewed. Those that are not Hadoop's are none of its business.
func TokensOf(launch *events.LaunchContext) (tokens []decide.HadoopToken) {
	if len(launch.GetTokens()) == 0 {
		return nil
	}
	credentials, err := yarn.ParseTokenFile(launch.Tokens)
	if err != nil {
		return nil
	}
	for _, entry := range credentials.Tokens {
		if wantsRenewal(entry.Token) {
			tokens = append(tokens, describe(entry.Token))
		}
	}
	return tokens
}

func wantsRenewal(token *yarn.Token) bool {
	if token == nil || slices.Contains(unmanagedKinds, token.GetKind()) {
		return false
	}
	fields, err := token.Delegation()
	return err != nil || fields.Renewer != ""
}

func describe(token *yarn.Token) decide.HadoopToken {
	return decide.HadoopToken{
		Kind:    strings.ToValidUTF8(token.GetKind(), "?"),
		Service: strings.ToValidUTF8(token.GetService(), "?"),
		File:    fileOf(&yarn.Token{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind}),
	}
}

func fileOf(token *yarn.Token) []byte {
	alone := &yarn.Credentials{Tokens: []*yarn.Credentials_Entry{{Alias: token.Service, Token: token}}}
	return alone.File()
}

// tokenOf reverses describe. Only a state whose secrets were dropped gives nil.
func tokenOf(record *projections.AppToken) *yarn.Token {
	credentials, err := yarn.ParseTokenFile(record.Secret.GetTokens())
	if err != nil || len(credentials.Tokens) != 1 {
		return nil
	}
	token := credentials.Tokens[0].Token
	token.Service = new(record.Spec.Service)
	return token
}
