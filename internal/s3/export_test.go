package s3

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

// Trust replaces the host's CAs.
func (b *Bucket) Trust(config *tls.Config) { b.transport.TLSClientConfig = config }

// Hurry shortens the wait for an answer.
func (b *Bucket) Hurry() { b.transport.ResponseHeaderTimeout = time.Millisecond }

// DialOnly sends every request to one address, whatever its host.
func (b *Bucket) DialOnly(address string) {
	b.transport.Proxy = nil
	b.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
}
