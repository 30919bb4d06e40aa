// Package web serves a replica's HTTP port, and its port for applications' UIs. The packages beneath it own the routes.
package web

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/controlplane/front/web/appui"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/console"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/historyapi"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/jmx"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/oidcapi"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/signin"
	"github.com/bobbin-rm/bobbin/controlplane/front/web/yarnrest"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/monitoring"
	"github.com/bobbin-rm/bobbin/internal/rest"
)

// drainTime is how long a replica that stops goes on with the requests that it has taken.
// It outlasts a call's first try, which the handover to the next leader may have lost.
const drainTime = 3 * time.Second

// Start serves until stop is called, over TLS unless the replica is on loopback.
func Start(auth *signin.Authenticator, watched monitoring.Daemon, logger *slog.Logger) (stop func(), err error) {
	replica := auth.Replica
	secure, err := tlsOf(auth, logger)
	if err != nil {
		return nil, err
	}
	watched.WatchCertificate("http", secure.GetCertificate)
	provider, err := oidcapi.New(auth)
	if err != nil {
		return nil, err
	}
	self := replica.Self()
	listener, err := net.Listen("tcp", self.Address(self.HTTPPort))
	if err != nil {
		return nil, errors.Wrap(err, "serve HTTP")
	}
	proxy, err := appui.Listen(auth)
	if err != nil {
		listener.Close()
		return nil, err
	}
	if identity.IsLoopback(self.Host) {
		secure = nil
	}
	pages := http.NewServeMux()
	yarnrest.Mount(pages, auth, proxy)
	jmx.Mount(pages, auth)
	historyapi.Mount(pages, auth)
	console.Mount(pages, auth, proxy, provider)
	provider.Mount(pages)
	proxy.Mount(pages)
	auth.MountKerberos(pages)
	watched.Mount(pages, auth.HandleWatched)
	serve := func(server *rest.Server, listener net.Listener) {
		if err := server.Serve(listener, secure); err != nil {
			logger.Error("an HTTP port has stopped", "address", listener.Addr(), "error", err)
		}
	}
	routes := auth.SPNEGO.AnswerOptions(rest.Routes(pages), auth.RefusedTicket)
	pagesServer := rest.NewServer(shareWithReplicas(replica, routes), logger)
	proxyServer := rest.NewServer(proxy.Handler(), logger)
	proxy.Start(func(listener net.Listener) { go serve(proxyServer, listener) })
	go serve(pagesServer, listener)
	return func() {
		proxyServer.Close(drainTime)
		pagesServer.Close(drainTime)
		// In case the servers have not yet taken them over.
		listener.Close()
		proxy.Close()
	}, nil
}

func tlsOf(auth *signin.Authenticator, logger *slog.Logger) (*tls.Config, error) {
	ofCluster, err := identity.ServerTLS(auth.Replica.Certificates())
	if err != nil {
		return nil, err
	}
	files, err := identity.OpenOperatorFiles(auth.Settings, logger)
	return files.TLS(ofCluster.GetCertificate), err
}
