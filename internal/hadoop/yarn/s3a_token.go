package yarn

import (
	"net/url"
	"strings"
)

// S3AKindPrefix starts the kinds of S3A's delegation tokens, whose identifiers hold secrets.
const S3AKindPrefix = "S3ADelegationToken/"

// S3AIdentifier is what such a token says.
type S3AIdentifier struct {
	Bucket                             string
	AccessKey, SecretKey, SessionToken string
	EncryptionAlgorithm, EncryptionKey string
}

// S3A reads a token of the kinds Full, Session and Role.
func (t *Token) S3A() (S3AIdentifier, bool) {
	if !strings.HasPrefix(t.GetKind(), S3AKindPrefix) {
		return S3AIdentifier{}, false
	}
	if id, ok := readS3A(t.Identifier, false); ok {
		return id, true
	}
	return readS3A(t.Identifier, true)
}

// readS3A is told whether there is an encryption context, which Hadoop added in 3.4.
func readS3A(identifier []byte, hasContext bool) (id S3AIdentifier, ok bool) {
	const long = 8
	in := &writables{rest: identifier}
	in.length()                                                 // The version.
	_, _, _ = in.text(), in.text(), in.text()                   // The owner, the renewer and the real user.
	_, _, _, _ = in.vlong(), in.vlong(), in.vlong(), in.vlong() // Two dates, a sequence number and a key's ID.
	bucket, err := url.Parse(*in.text())
	_, _ = in.text(), in.text() // Its origin and UUID.
	in.take(long)               // The version of the encryption secrets.
	id.EncryptionAlgorithm, id.EncryptionKey = *in.text(), *in.text()
	if hasContext {
		in.text()
	}
	in.take(long) // When it was made.
	id.AccessKey, id.SecretKey, id.SessionToken = *in.text(), *in.text(), *in.text()
	in.text()     // The role.
	in.take(long) // When it expires.
	if err != nil || in.broken || len(in.rest) > 0 || id.AccessKey == "" {
		return S3AIdentifier{}, false
	}
	id.Bucket = bucket.Host
	return id, true
}
