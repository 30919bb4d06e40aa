package s3

import (
	"context"
	"crypto/tls"
	"net"
)

// Trust replaces the host's CAs.
func (b *Bucket) Trust(config *tls.Config) { b.transport.TLSClientConfig = config }

// DialOnly sends every request to one address, whatever its host.
func (b *Bucket) DialOnly(address string) {
	b.transport.Proxy = nil
	b.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
}
