package s3_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/errors"
	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

func load(t *testing.T, sets ...string) *settings.Values {
	values, err := settings.Load("", sets...)
	require.NoError(t, err)
	return values
}

func connect(t *testing.T, config s3.Config) *s3.Bucket {
	bucket, err := s3.New(config)
	require.NoError(t, err)
	t.Cleanup(bucket.Close)
	return bucket
}

func asDaemon(t *testing.T, server *s3test.Server, sets ...string) *s3.Bucket {
	config, err := s3.ForDaemon(load(t, append(server.Settings(), sets...)...), s3test.Private)
	require.NoError(t, err)
	bucket := connect(t, config)
	bucket.Trust(server.Transport.TLSClientConfig)
	return bucket
}

func read(t *testing.T, bucket *s3.Bucket, key string) (string, error) {
	body, _, err := bucket.Open(t.Context(), key, 0, 0)
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func copyOf(source io.Reader) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := io.Copy(out, source)
		return err
	}
}

func digest(t *testing.T, source io.Reader) []byte {
	sum := sha256.New()
	require.NoError(t, copyOf(source)(sum))
	return sum.Sum(nil)
}

func TestWithMinIO(t *testing.T) {
	server := s3test.Start(t)
	for name, test := range map[string]func(*testing.T, *s3test.Server){
		"names": testNames, "directories": testDirectories, "ranges": testRanges, "failures": testFailures,
		"broken reads": testBrokenReads, "large writes": testLargeWrites, "roles": testRoles,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func testNames(t *testing.T, server *s3test.Server) {
	bucket := asDaemon(t, server)
	names := []string{"100%.txt", "a b+c", "q?x=1&y#z", "ts=00%3A00", "данные 数据"}
	for _, name := range names {
		require.NoError(t, bucket.Write(t.Context(), "na mes+/"+name, copyOf(strings.NewReader(name))))
	}
	entries, err := bucket.List(t.Context(), "na mes+", 0)
	require.NoError(t, err)
	require.Len(t, entries, len(names))
	for i, name := range names {
		require.Equal(t, name, entries[i].Name())
		content, err := read(t, bucket, "na mes+/"+name)
		require.NoError(t, err)
		require.Equal(t, name, content)
	}
	server.Put(s3test.Private, "na mes+beside", "")
	require.NoError(t, bucket.RemoveAll(t.Context(), "na mes+"))
	require.Equal(t, []string{"na mes+beside"}, server.Keys(s3test.Private, "na mes+"))
}

func testDirectories(t *testing.T, server *s3test.Server) {
	for _, key := range []string{"dir/a", "dir/empty/", "dir/sub/b", "dir/sub_$folder$", "dir2"} {
		server.Put(s3test.Private, key, "")
	}
	bucket := connect(t, s3.Config{Bucket: s3test.Private, Endpoint: server.URL, Credentials: server.Session("dir/")})
	for key, isDir := range map[string]bool{"": true, "dir": true, "dir/empty": true, "dir/a": false} {
		body, info, err := bucket.Open(t.Context(), key, 0, 0)
		require.NoError(t, err, key)
		require.NoError(t, body.Close())
		require.Equal(t, isDir, info.IsDir(), key)
	}
	entries, err := bucket.List(t.Context(), "dir", 3)
	require.NoError(t, err)
	var found []string
	for _, entry := range entries {
		found = append(found, fmt.Sprint(entry.Name(), " ", entry.IsDir()))
	}
	require.Equal(t, []string{"a false", "empty true", "sub true"}, found)
	_, err = bucket.List(t.Context(), "dir", 2)
	require.ErrorContains(t, err, "more than 2 entries")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = bucket.List(ended, "dir", 0)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, bucket.RemoveAll(t.Context(), "dir"), "AccessDenied")
}

func testRanges(t *testing.T, server *s3test.Server) {
	server.Put(s3test.Private, "digits", "0123456789")
	bucket := asDaemon(t, server)
	for part, want := range map[[2]int64]string{{0, 1}: "0", {3, 2}: "34", {7, 0}: "789", {8, 99}: "89", {10, 5}: ""} {
		body, info, err := bucket.Open(t.Context(), "digits", part[0], part[1])
		require.NoError(t, err)
		content, err := io.ReadAll(body)
		require.NoError(t, errors.Join(err, body.Close()))
		require.Equal(t, want, string(content))
		require.EqualValues(t, 10, info.Size())
	}
}

func testFailures(t *testing.T, server *s3test.Server) {
	server.Put(s3test.Private, "file", "text")
	closed := httptest.NewServer(nil)
	closed.Close()
	echo := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		http.Error(out, in.Header.Get("X-Amz-Security-Token"), http.StatusTeapot)
	}))
	defer echo.Close()
	stale := server.Session("")
	stale.SessionToken = "hunter2"
	for want, spoil := range map[string]func(*s3.Config){
		"AccessDenied.*the job has no credentials":      func(c *s3.Config) { c.Credentials = s3.Credentials{} },
		"AccessDenied.*the bucket's policy":             func(c *s3.Config) { c.Credentials = server.Session("other/") },
		"SignatureDoesNotMatch.*check the access key":   func(c *s3.Config) { c.Credentials.SecretKey += "x" },
		"InvalidAccessKeyId.*check the access key":      func(c *s3.Config) { c.Credentials.AccessKey += "X" },
		"renew the session token":                       func(c *s3.Config) { c.Credentials = stale },
		"NoSuchBucket.*check the bucket's name":         func(c *s3.Config) { c.Bucket = "missing" },
		"private.endpoint.region to " + s3test.Region:   func(c *s3.Config) { c.Region = "us-west-2" },
		"cannot reach .*refused; check fs.s3a.endpoint": func(c *s3.Config) { c.Endpoint = closed.URL },
		"if the store has no TLS":                       func(c *s3.Config) { c.Endpoint = "https" + server.URL[len("http"):] },
		"teapot; check fs.s3a.endpoint":                 func(c *s3.Config) { c.Endpoint, c.Credentials = echo.URL, stale },
	} {
		config := s3.Config{Bucket: s3test.Private, Endpoint: server.URL, Credentials: s3test.Root}
		spoil(&config)
		_, err := read(t, connect(t, config), "file")
		require.Error(t, err, want)
		require.Regexp(t, want, err.Error())
		require.NotContains(t, fmt.Sprintf("%+v", err), "hunter2")
		require.False(t, errors.Is(err, fs.ErrNotExist), want)
	}

	bucket := asDaemon(t, server)
	_, err := read(t, bucket, "fil")
	require.ErrorContains(t, err, "no such object or directory; check the key")
	require.True(t, errors.Is(err, fs.ErrNotExist))
	wrapped := minio.PutObjectOptions{UserMetadata: map[string]string{"x-amz-meta-x-amz-key-v2": "wrapped"}}
	_, err = server.Client.PutObject(t.Context(), s3test.Private, "sealed", strings.NewReader("x"), 1, wrapped)
	require.NoError(t, err)
	_, err = read(t, bucket, "sealed")
	require.ErrorContains(t, err, "encrypted by its client")
}

// cutting passes requests on. It breaks off the first few objects after 1,000 bytes, and calls afterCut.
func cutting(t *testing.T, server *s3test.Server, cuts int64, afterCut func()) *s3.Bucket {
	target, err := url.Parse(server.URL)
	require.NoError(t, err)
	var served atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		whole := httptest.NewRecorder()
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(whole, in)
		if whole.Code < http.StatusMultipleChoices && served.Add(1) <= cuts {
			whole.Body.Truncate(1000)
			afterCut()
		}
		for name, values := range whole.Header() {
			out.Header()[name] = values
		}
		out.WriteHeader(whole.Code)
		_, _ = whole.Body.WriteTo(out)
	}))
	t.Cleanup(proxy.Close)
	return connect(t, s3.Config{Bucket: s3test.Private, Endpoint: proxy.URL, Region: s3test.Region, Credentials: s3test.Root})
}

func testBrokenReads(t *testing.T, server *s3test.Server) {
	text, err := io.ReadAll(noise(10_000))
	require.NoError(t, err)
	server.Put(s3test.Private, "long", string(text))
	content, err := read(t, cutting(t, server, 4, func() {}), "long")
	require.NoError(t, err)
	require.Equal(t, string(text), content)

	_, err = read(t, cutting(t, server, 5, func() {}), "long")
	require.ErrorContains(t, err, "cut off after 5000 of 10000 bytes (unexpected EOF); check the network")

	for _, change := range []func(){
		func() { server.Put(s3test.Private, "long", strings.Repeat("x", len(text))) },
		func() { server.Put(s3test.Private, "long", "short") },
		func() {
			_ = server.Client.RemoveObject(t.Context(), s3test.Private, "long", minio.RemoveObjectOptions{})
		},
	} {
		server.Put(s3test.Private, "long", string(text))
		_, err = read(t, cutting(t, server, 1, change), "long")
		require.ErrorContains(t, err, "the object changed while it was read")
	}
}

func unfinished(t *testing.T, server *s3test.Server, key string) (count int) {
	for upload := range server.Client.ListIncompleteUploads(t.Context(), s3test.Private, key, true) {
		require.NoError(t, upload.Err)
		count++
	}
	return count
}

func testLargeWrites(t *testing.T, server *s3test.Server) {
	const size = 60 << 20
	bucket := asDaemon(t, server)
	ctx, cancel := context.WithCancel(t.Context())
	err := bucket.Write(ctx, "large", func(out io.Writer) error {
		require.NoError(t, copyOf(noise(6<<20))(out))
		require.Equal(t, 1, unfinished(t, server, "large"))
		cancel()
		return io.ErrUnexpectedEOF
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Empty(t, server.Keys(s3test.Private, "large"))
	require.Zero(t, unfinished(t, server, "large"))

	// As a daemon that was killed leaves it.
	_, err = minio.Core{Client: server.Client}.NewMultipartUpload(t.Context(), s3test.Private, "large", minio.PutObjectOptions{})
	require.NoError(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, bucket.Write(t.Context(), "large", copyOf(noise(size))))
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size*2/3))
	require.Zero(t, unfinished(t, server, "large"))
	body, _, err := bucket.Open(t.Context(), "large", 0, 0)
	require.NoError(t, err)
	defer body.Close()
	require.Equal(t, digest(t, noise(size)), digest(t, body))
}

// mockMetadata takes the place of the host's metadata service, and counts its requests.
func mockMetadata(t *testing.T, keys s3.Credentials) *atomic.Int64 {
	var requests atomic.Int64
	mock := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		requests.Add(1)
		if !strings.HasSuffix(in.URL.Path, "/role") {
			fmt.Fprint(out, "role")
			return
		}
		fmt.Fprintf(out, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Token":%q,"Expiration":"2999-01-01T00:00:00Z"}`,
			keys.AccessKey, keys.SecretKey, keys.SessionToken)
	}))
	t.Cleanup(mock.Close)
	clearEnvironment(t)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", mock.URL)
	return &requests
}

func testRoles(t *testing.T, server *s3test.Server) {
	server.Put(s3test.Private, "for-the-role", "text")
	requests := mockMetadata(t, server.Session(""))
	endpoint := "fs.s3a.endpoint=" + server.URL
	withRole := load(t, endpoint, "fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider")
	try := func(config s3.Config, err error) error {
		require.NoError(t, err)
		_, err = read(t, connect(t, config), "for-the-role")
		return err
	}
	require.ErrorContains(t, try(s3.ForDaemon(load(t, endpoint), s3test.Private)), "the request was anonymous")
	require.ErrorContains(t, try(s3.ForJob(withRole, s3test.Private, s3.Launch{})), "the job has no credentials")
	require.Zero(t, requests.Load())
	require.NoError(t, try(s3.ForDaemon(withRole, s3test.Private)))
	require.Positive(t, requests.Load())

	noRole := httptest.NewServer(http.NotFoundHandler())
	defer noRole.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", noRole.URL)
	require.ErrorContains(t, try(s3.ForDaemon(withRole, s3test.Private)), "cannot get the credentials of the host's role")
}

func TestEncryption(t *testing.T) {
	server := s3test.StartTLS(t)
	const algorithm, key = "fs.s3a.encryption.algorithm=", "fs.s3a.encryption.key="
	customerKey := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	for name, sets := range map[string][]string{
		"AES256":  {"fs.s3a.server-side-encryption-algorithm=aes256"},
		"aws:kms": {algorithm + "SSE-KMS", key + s3test.KMSKey, "fs.s3a.encryption.context=team = ops,a=b"},
		"own":     {algorithm + "SSE-C", key + customerKey},
	} {
		bucket := asDaemon(t, server, sets...)
		for _, size := range []int64{10, 5<<20 + 1} {
			require.NoError(t, bucket.Write(t.Context(), name, copyOf(noise(size))))
			content, err := read(t, bucket, name)
			require.NoError(t, err)
			require.Equal(t, digest(t, noise(size)), digest(t, strings.NewReader(content)))
			if name != "own" {
				stored, err := server.Client.StatObject(t.Context(), s3test.Private, name, minio.StatObjectOptions{})
				require.NoError(t, err)
				require.Equal(t, name, stored.Metadata.Get("X-Amz-Server-Side-Encryption"))
			}
		}
	}

	// A job has no use of the node's key.
	node := load(t, append(server.Settings(), algorithm+"SSE-C", key+customerKey)...)
	config, err := s3.ForJob(node, s3test.Private, s3.Launch{Env: s3test.Env(s3test.Root)})
	require.NoError(t, err)
	bucket := connect(t, config)
	_, err = read(t, bucket, "own")
	require.ErrorContains(t, err, "SSL_CERT_FILE")
	bucket.Trust(server.Transport.TLSClientConfig)
	_, err = read(t, bucket, "own")
	require.ErrorContains(t, err, "give the object's key")
}

func TestRequests(t *testing.T) {
	requests := make(chan *http.Request, 1)
	mock := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, in *http.Request) { requests <- in }))
	defer mock.Close()
	put := func(name string, sets ...string) *http.Request {
		all := []string{"fs.s3a.endpoint=http://store.test", "fs.s3a.endpoint.region=r", "fs.s3a.access.key=a", "fs.s3a.secret.key=s"}
		config, err := s3.ForDaemon(load(t, append(all, sets...)...), name)
		require.NoError(t, err)
		bucket := connect(t, config)
		bucket.DialOnly(mock.Listener.Addr().String())
		require.NoError(t, bucket.Write(t.Context(), "key", copyOf(noise(1))))
		return <-requests
	}
	for want, request := range map[string]*http.Request{
		"logs.store.test/key":    put("logs"),
		"store.test/logs/key":    put("logs", "fs.s3a.path.style.access=TRUE"),
		"store.test/My_Logs/key": put("My_Logs"),
		"minio:9000/logs/key":    put("logs", "fs.s3a.bucket.logs.endpoint=minio:9000", "fs.s3a.connection.ssl.enabled=false"),
	} {
		require.Equal(t, want, request.Host+request.URL.Path)
	}
	header := put("logs", "fs.s3a.acl.default=BucketOwnerFullControl", "fs.s3a.create.storage.class=standard_ia",
		"fs.s3a.encryption.algorithm=AES256", "fs.s3a.bucket.logs.server-side-encryption-algorithm=DSSE-KMS").Header
	require.Equal(t, "bucket-owner-full-control", header.Get("X-Amz-Acl"))
	require.Equal(t, "STANDARD_IA", header.Get("X-Amz-Storage-Class"))
	require.Equal(t, "aws:kms:dsse", header.Get("X-Amz-Server-Side-Encryption"))
}

func TestASilentStoreIsGivenUp(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, in *http.Request) { <-in.Context().Done() }))
	defer silent.Close()
	for _, region := range []string{"", "r"} {
		bucket := connect(t, s3.Config{Bucket: "data", Endpoint: silent.URL, Region: region})
		bucket.Hurry()
		_, err := read(t, bucket, "key")
		require.ErrorContains(t, err, "timeout awaiting response headers; check fs.s3a.endpoint")
	}
}

func TestKeysThatCannotBeFilesAreRefused(t *testing.T) {
	for want, keys := range map[string][2]string{
		"cannot be a file's path": {"dir/a", "dir/../"}, `"dir//" cannot`: {"dir/a", "dir//"}, "both an object and": {"dir/a", "dir/a/"},
	} {
		mock := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(out, "<ListBucketResult><Contents><Key>%s</Key></Contents>"+
				"<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes></ListBucketResult>", keys[0], keys[1])
		}))
		_, err := connect(t, s3.Config{Bucket: "data", Endpoint: mock.URL, Region: "r"}).List(t.Context(), "dir", 0)
		mock.Close()
		require.ErrorContains(t, err, want)
	}
}
