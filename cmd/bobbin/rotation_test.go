package main

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/textfile"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (s *site) awaitLog(name, text string) {
	s.t.Helper()
	s.await(name+" has logged "+text, func() bool {
		log, _ := os.ReadFile(s.path(name + ".log"))
		return strings.Contains(string(log), text)
	})
}

func TestHostsJoinDuringARotationAndComeBackAfterOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.found("first", "cluster", "init")
	s.joinNode("node", "--id", "127.0.0.1:1")
	earlier, noted := s.finish("echo before"), s.head()
	s.linger("live")
	s.do("cluster", "backup", "before")

	require.Contains(t, s.do("cluster", "rotate-keys", "--keep-old"), "is ACTIVE")
	s.joinReplicas("second", "third")
	s.joinNode("node-new", "--id", "127.0.0.1:2")
	s.awaitLog("node-new", "registered")
	require.Contains(t, s.do("cluster", "rotate-keys"), "Rotation 1, by ")
	require.Len(t, s.pids("live"), 1)

	s.stop("node", syscall.SIGKILL)
	require.Contains(t, s.do("cluster", "rotate-keys", "--force"), "node 127.0.0.1:1")
	s.start("node")
	s.awaitLog("node", "bobbin cluster invite node --id 127.0.0.1:1")
	s.stop("node", syscall.SIGTERM)
	s.do("cluster", "join", s.do("cluster", "invite", "node", "--id", "127.0.0.1:1"), "--dir", s.path("node"))
	s.stop("node-new", syscall.SIGINT)
	s.start("node")
	s.finish("echo after")

	require.Contains(t, s.do("logs", earlier), "before")
	s.do("history", "verify", "--head", noted)
	s.do("history", "verify", "before")
	s.becomeAdminOf("third")
	s.do("cluster", "backup", "after")
	s.stop("node", syscall.SIGINT)
	for name := range s.daemons {
		s.stop(name, syscall.SIGKILL)
	}

	s.found("restored", "cluster", "restore", "after")
	s.do("history", "verify", "--head", noted)
	require.Contains(t, s.do("cluster", "rotate-keys"), "Rotation 3, by ")
	s.config = s.path("restored", protocol.PublicFileName)
	s.do("history", "verify", "before")
}

func TestTicketsOutlastARotationAndLoginsDoNot(t *testing.T) {
	t.Parallel()
	s := newSignInSite(t)
	withTicket := func() {
		java := ipctest.Client{Address: s.hadoop, Kerberos: s.ticket}
		require.NoError(t, java.Call(yarn.ClientProtocol, "getNewApplication", &yarn.Empty{}, &yarn.Empty{}))
		_, ticket, err := s.ticket.Start(t.Context(), "HTTP/localhost@EXAMPLE.TEST")
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, s.statusWith("Negotiate "+base64.StdEncoding.EncodeToString(ticket)))
		require.Contains(t, s.works("whoami"), "Kerberos")
	}
	logIn := func() (header string) {
		s.works("login", "--browser")
		require.Contains(t, s.works("whoami"), "bobbin login")
		public, err := protocol.ReadConfig(s.path(protocol.PublicFileName))
		require.NoError(t, err)
		path, err := public.LoginPath()
		require.NoError(t, err)
		var saved protocol.Login
		require.NoError(t, textfile.ReadJSON(s.path("home", ".bobbin", "logins", filepath.Base(path)), &saved))
		return "Bearer " + saved.Token
	}
	withTicket()
	before := logIn()
	require.Equal(t, http.StatusOK, s.statusWith(before))

	s.do("cluster", "rotate-keys")
	s.publishClientFile()
	require.Equal(t, http.StatusUnauthorized, s.statusWith(before))
	withTicket()
	require.Equal(t, http.StatusOK, s.statusWith(logIn()))
}

func (s signInSite) statusWith(authorization string) int {
	config, err := protocol.ReadConfig(s.config)
	require.NoError(s.t, err)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, config.Replicas[0].HTTP+"/ws/v1/cluster/apps", nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}
