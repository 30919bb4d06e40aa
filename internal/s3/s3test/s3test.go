// Package s3test runs MinIO on loopback for a test.
package s3test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/freeport"
	"github.com/bobbin-rm/bobbin/internal/pdeathsig"
	"github.com/bobbin-rm/bobbin/internal/s3"
)

// What every server has.
const (
	// Private takes credentials, and anybody may read Public.
	Private = "private"
	Public  = "public"
	Region  = "eu-test-1"
	KMSKey  = "logs-key"
)

// Root may do anything.
var Root = s3.Credentials{AccessKey: "ROOTACCESSKEY", SecretKey: "root/secret+hunter2"}

// Server is one MinIO.
type Server struct {
	URL string
	// Client is Root's, and Transport trusts the server.
	Client    *minio.Client
	Transport *http.Transport
	t         testing.TB
}

// Start skips the test if there is no minio on PATH.
func Start(t testing.TB) *Server { return start(t, false) }

// StartTLS is Start with a certificate that only the server's Transport trusts.
func StartTLS(t testing.TB) *Server { return start(t, true) }

func start(t testing.TB, secure bool) *Server {
	program, err := exec.LookPath("minio")
	if err != nil {
		t.Skip("needs minio")
	}
	ports, err := freeport.Take(1)
	require.NoError(t, err)
	home, address := t.TempDir(), fmt.Sprint("127.0.0.1:", ports[0])
	s := &Server{t: t, URL: "http://" + address, Transport: &http.Transport{}}
	if secure {
		s.URL, s.Transport.TLSClientConfig = "https://"+address, writeCertificate(t, home)
	}
	cmd := exec.Command(program, "server", "--quiet", "--address", address, "--certs-dir", home, t.TempDir())
	cmd.Env = []string{
		"HOME=" + home, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=1",
		"MINIO_ROOT_USER=" + Root.AccessKey, "MINIO_ROOT_PASSWORD=" + Root.SecretKey, "MINIO_SITE_REGION=" + Region,
		"MINIO_KMS_SECRET_KEY=" + KMSKey + ":" + strings.Repeat("A", 43) + "=",
	}
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	release, err := pdeathsig.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		release()
	})
	s.Client, err = minio.New(address, &minio.Options{
		Creds:  credentials.NewStaticV4(Root.AccessKey, Root.SecretKey, ""),
		Secure: secure, Region: Region, Transport: s.Transport,
	})
	require.NoError(t, err)
	s.makeBuckets()
	return s
}

// writeCertificate takes httptest's, which is for 127.0.0.1.
func writeCertificate(t testing.TB, dir string) *tls.Config {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{
		"public.crt":  {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw},
		"private.key": {Type: "PRIVATE KEY", Bytes: key},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{RootCAs: roots}
}

func (s *Server) makeBuckets() {
	ctx := s.t.Context()
	isUp := func() bool {
		response, err := (&http.Client{Transport: s.Transport}).Get(s.URL + "/minio/health/cluster")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	require.Eventually(s.t, isUp, 3*time.Minute, 50*time.Millisecond)
	for _, name := range []string{Private, Public} {
		require.NoError(s.t, s.Client.MakeBucket(ctx, name, minio.MakeBucketOptions{Region: Region}))
	}
	require.NoError(s.t, s.Client.SetBucketPolicy(ctx, Public, readPolicy(`"Principal":"*",`, Public, "")))
}

func readPolicy(principal, bucket, prefix string) string {
	return fmt.Sprintf(`{"Version":"2012-10-17","Statement":[
		{%[1]s"Effect":"Allow","Action":["s3:GetObject"],"Resource":["arn:aws:s3:::%[2]s/%[3]s*"]},
		{%[1]s"Effect":"Allow","Action":["s3:ListBucket"],"Resource":["arn:aws:s3:::%[2]s"]}]}`, principal, bucket, prefix)
}

// Put makes an object.
func (s *Server) Put(bucket, key, content string) {
	size := int64(len(content))
	_, err := s.Client.PutObject(s.t.Context(), bucket, key, strings.NewReader(content), size, minio.PutObjectOptions{})
	require.NoError(s.t, err)
}

// Keys lists a bucket's objects.
func (s *Server) Keys(bucket, prefix string) (keys []string) {
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range s.Client.ListObjectsIter(s.t.Context(), bucket, options) {
		require.NoError(s.t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

// Session returns temporary credentials, which may read only the keys of Private that have a prefix.
func (s *Server) Session(prefix string) s3.Credentials {
	role := &credentials.STSAssumeRole{
		Client: &http.Client{Transport: s.Transport}, STSEndpoint: s.URL,
		Options: credentials.STSAssumeRoleOptions{
			AccessKey: Root.AccessKey, SecretKey: Root.SecretKey, Location: Region, Policy: readPolicy("", Private, prefix),
		},
	}
	value, err := role.RetrieveWithCredContext(nil)
	require.NoError(s.t, err)
	return s3.Credentials{AccessKey: value.AccessKeyID, SecretKey: value.SecretAccessKey, SessionToken: value.SessionToken}
}

// Settings are those of a daemon that has Root's credentials.
func (s *Server) Settings() []string {
	return []string{
		"fs.s3a.endpoint=" + s.URL, "fs.s3a.access.key=" + Root.AccessKey, "fs.s3a.secret.key=" + Root.SecretKey,
	}
}

// Env has credentials as a launch's environment does.
func Env(c s3.Credentials) map[string][]byte {
	return map[string][]byte{
		"AWS_ACCESS_KEY_ID": []byte(c.AccessKey), "AWS_SECRET_ACCESS_KEY": []byte(c.SecretKey),
		"AWS_SESSION_TOKEN": []byte(c.SessionToken),
	}
}
