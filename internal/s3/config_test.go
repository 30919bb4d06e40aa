package s3_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/internal/s3"
	"github.com/bobbin-rm/bobbin/internal/s3/s3test"
)

// No test of this file makes a client.
const store = "fs.s3a.endpoint=store.test"

func clearEnvironment(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
}

func keysOf(name string) s3.Credentials {
	return s3.Credentials{AccessKey: name, SecretKey: name + "-hunter2"}
}

func hadoopKeys(prefix, name string) []string {
	return []string{prefix + "access.key=" + name, prefix + "secret.key=" + name + "-hunter2"}
}

func profileOf(title, name string) string {
	return "[" + title + "]\naws_access_key_id = " + name + "\naws_secret_access_key = " + name + "-hunter2\n"
}

func TestEndpoints(t *testing.T) {
	for want, sets := range map[string][]string{
		"https://store.test":                     {"fs.s3a.endpoint= HTTPS://Store.test:443/ "},
		"http://store.test:9000":                 {store + ":9000", "fs.s3a.connection.ssl.enabled=false"},
		"https://own.test":                       {store, "fs.s3a.bucket.data.endpoint=own.test", "fs.s3a.bucket.other.endpoint=x"},
		"https://s3.eu-west-1.amazonaws.com":     {"fs.s3a.endpoint.region=eu-west-1"},
		"https://s3.cn-north-1.amazonaws.com.cn": {store, "fs.s3a.bucket.data.endpoint=", "fs.s3a.endpoint.region=cn-north-1"},
		"https://store.test:1":                   {store + ":1", "fs.s3a.proxy.host=p", "fs.s3a.bucket.data.proxy.host=", "fs.s3a.fast.upload=true"},
	} {
		config, err := s3.ForJob(load(t, sets...), "data", s3.Launch{})
		require.NoError(t, err)
		require.Equal(t, want, config.Endpoint)
	}
}

func TestBadSettingsAreErrorsOnlyOnceABucketIsUsed(t *testing.T) {
	clearEnvironment(t)
	for set, want := range map[string]string{
		"fs.s3a.endpoint=": "no object store is configured",
		"fs.s3a.endpoint=https://a:hunter2@store.test":   "has a bad value",
		"fs.s3a.endpoint=store.test/path":                "with no path",
		"fs.s3a.endpoint.region=x.test/":                 "want a region",
		"fs.s3a.path.style.access=yes":                   "want true or false",
		"fs.s3a.proxy.host=proxy":                        "Set HTTPS_PROXY",
		"fs.s3a.bucket.data.requester.pays.enabled=true": "does not offer to pay",
		"fs.s3a.access.key=a":                            "no secret key",
		"fs.s3a.encryption.algorithm=CSE-KMS":            "no client-side encryption",
		"fs.s3a.acl.default=Everyone":                    "want a canned ACL",
		"fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider": "a class that Bobbin lacks",
	} {
		values := load(t, store, set)
		require.Empty(t, values.Errors(), set)
		_, err := s3.ForDaemon(values, "data")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheClusterKeepsNoSecret(t *testing.T) {
	values := load(t, slices.Concat(hadoopKeys("fs.s3a.", "hunter2"), hadoopKeys("fs.s3a.bucket.a.b.", "hunter2"), []string{
		store, "fs.s3a.session.token=hunter2", "fs.s3a.encryption.key=hunter2", "fs.s3a.proxy.password=hunter2",
		"fs.s3a.bucket.c.server-side-encryption.key=hunter2", "fs.s3a.bucket.d.encryption.key=alias/logs",
	})...)
	kept := map[string]string{}
	for _, setting := range values.ClusterWide() {
		if setting.Value != "" {
			kept[setting.Key] = setting.Value
		}
	}
	require.Equal(t, map[string]string{"fs.s3a.endpoint": "store.test", "fs.s3a.bucket.d.encryption.key": "alias/logs"}, kept)
	for _, entry := range values.Entries() {
		require.NotContains(t, entry.Value, "hunter2")
	}
}

func TestADaemonsProviders(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "env")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "env-hunter2")
	find := func(classes string, sets ...string) s3.Config {
		config, err := s3.ForDaemon(load(t, append(sets, store, "fs.s3a.aws.credentials.provider="+classes)...), "data")
		require.NoError(t, err)
		return config
	}
	site := append(hadoopKeys("fs.s3a.", "site"), "fs.s3a.session.token=t")
	require.Equal(t, keysOf("env"), find("").Credentials)
	require.Equal(t, "t", find("", site...).Credentials.SessionToken)
	require.Equal(t, keysOf("own"), find("", append(hadoopKeys("fs.s3a.bucket.data.", "own"), site...)...).Credentials)
	require.Equal(t, keysOf("site"), find("a.SimpleAWSCredentialsProvider", site...).Credentials)
	require.Equal(t, keysOf("env"), find("a.ProfileCredentialsProvider,\n a.EnvironmentVariableCredentialsProvider", site...).Credentials)
	require.True(t, find("a.AnonymousAWSCredentialsProvider", site...).Anonymous())
	require.True(t, find("a.ContainerCredentialsProvider,a.WebIdentityTokenCredentialsProvider").Anonymous(), "neither may fall back to the instance's role")
}

type submitter struct {
	env          map[string]string
	file, config string
	hadoop, node []string
}

// submit returns how a node that has credentials of its own reaches the bucket for the submitter's job.
func (s submitter) submit(t *testing.T) (s3.Config, error) {
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".aws/credentials"), []byte(s.file), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".aws/config"), []byte(s.config), 0o600))
	getenv := func(name string) string {
		if name == "HOME" {
			return home
		}
		return s.env[name]
	}
	file := &yarn.Credentials{}
	if err := (s3.Submitter{Getenv: getenv, Hadoop: load(t, s.hadoop...)}).AddSecrets(file, "data"); err != nil {
		return s3.Config{}, err
	}
	node := load(t, slices.Concat(hadoopKeys("fs.s3a.", "node"), []string{store}, s.node)...)
	return s3.ForJob(node, "data", s3.Launch{Tokens: file.File()})
}

func TestAJobHasItsSubmittersCredentials(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "the node's")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the node's")
	env := map[string]string{"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "env-hunter2\r"}
	file, site := profileOf("default", "file")+profileOf("work", "work"), hadoopKeys("fs.s3a.", "site")
	for name, s := range map[string]submitter{
		"own":    {env: env, file: file, hadoop: append(hadoopKeys("fs.s3a.bucket.data.", "own"), site...)},
		"env":    {env: env, file: file, hadoop: site},
		"work":   {env: map[string]string{"AWS_PROFILE": "work"}, file: file, hadoop: site},
		"site":   {file: file, hadoop: site},
		"file":   {file: file, config: "[default]\nregion = x\ns3 =\n  max_queue_size = 1\n"},
		"config": {env: map[string]string{"AWS_PROFILE": "a b"}, config: profileOf("profile a b", "config")},
		"notepad": {file: "\ufeff; note\r\n\r\n[Default]\r\nAWS_ACCESS_KEY_ID=notepad # mine\r\n" +
			"  aws_secret_access_key = \"notepad-hunter2\" \r\n"},
	} {
		config, err := s.submit(t)
		require.NoError(t, err, name)
		require.Equal(t, keysOf(name), config.Credentials)
	}
	for _, s := range []submitter{
		{}, {file: profileOf("work", "work")},
		{env: env, hadoop: []string{"fs.s3a.bucket.data.aws.credentials.provider=a.AnonymousAWSCredentialsProvider"}},
	} {
		config, err := s.submit(t)
		require.NoError(t, err)
		require.True(t, config.Public())
	}
	for want, s := range map[string]submitter{
		"no secret key":                     {env: map[string]string{"AWS_ACCESS_KEY_ID": "env"}},
		"no aws_access_key_id under [typo]": {env: map[string]string{"AWS_PROFILE": "typo"}, file: file},
		"is a role":                         {file: file, config: "[default]\nrole_arn = arn\n"},
		"has a line that is not":            {file: "[default]\nhunter2\n"},
	} {
		_, err := s.submit(t)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAJobNamesOnlyAnEndpointThatIsAllowed(t *testing.T) {
	naming := func(endpoint string, node ...string) (string, error) {
		config, err := submitter{env: map[string]string{"AWS_ENDPOINT_URL": endpoint}, node: node}.submit(t)
		return config.Endpoint, err
	}
	const allowed = "bobbin.s3.allowed-endpoints=second.test, http://third.test:9000"
	for _, endpoint := range []string{"https://store.test", "https://second.test", "http://third.test:9000"} {
		got, err := naming(endpoint+"/", allowed)
		require.NoError(t, err)
		require.Equal(t, endpoint, got)
	}
	for _, endpoint := range []string{"http://store.test", "https://a.second.test", "http://third.test"} {
		_, err := naming(endpoint, allowed)
		require.ErrorContains(t, err, "have the operator add it to bobbin.s3.allowed-endpoints")
	}
	config, err := s3.ForJob(load(t, store), "data", s3.Launch{Env: map[string][]byte{"AWS_ENDPOINT_URL": []byte("http://x.test")}})
	require.NoError(t, err)
	require.Equal(t, "https://store.test", config.Endpoint, "a task's variables are for its own program")
}

// delegationToken is laid out as S3A's SessionTokenIdentifier writes itself.
func delegationToken(bucket string, keys s3.Credentials, encryption ...string) *yarn.Credentials_Entry {
	id, long := []byte{0}, make([]byte, 8)
	add := func(texts ...string) {
		for _, text := range texts {
			id = yarn.AppendText(id, text)
		}
	}
	add("ann", "yarn", "")
	id = append(id, 0x8a, 1, 2, 3, 4, 5, 6, 0, 0, 0)
	add("s3a://"+bucket, "Created on a host", "uuid")
	id = append(id, long...)
	add(encryption...)
	id = append(id, long...)
	add(keys.AccessKey, keys.SecretKey, keys.SessionToken, "")
	id = append(id, long...)
	return &yarn.Credentials_Entry{Token: &yarn.Token{Kind: new(yarn.S3AKindPrefix + "Session"), Identifier: id}}
}

func TestAFrameworksCredentialsComeFromItsLaunchContext(t *testing.T) {
	session := s3.Credentials{AccessKey: "a", SecretKey: "s", SessionToken: strings.Repeat("t", 900)}
	file := &yarn.Credentials{Tokens: []*yarn.Credentials_Entry{
		delegationToken("older", session, "", ""), delegationToken("newer", session, "SSE-C", "key", ""),
	}}
	forBucket := func(name string) s3.Config {
		config, err := s3.ForJob(load(t, store), name, s3.Launch{Tokens: file.File(), Env: s3test.Env(keysOf("env"))})
		require.NoError(t, err)
		return config
	}
	require.Equal(t, session, forBucket("older").Credentials)
	require.Equal(t, session, forBucket("newer").Credentials)
	require.Equal(t, "key", forBucket("newer").Encryption.Key)
	require.Equal(t, keysOf("env"), forBucket("other").Credentials)
	file.Secrets = []*yarn.Credentials_Entry{
		{Alias: new("fs.s3a.access.key"), Secret: []byte("user")}, {Alias: new("fs.s3a.secret.key"), Secret: []byte("user-hunter2")},
	}
	require.Equal(t, keysOf("user"), forBucket("other").Credentials)
}
