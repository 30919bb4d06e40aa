package hadoopconf_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/account"
)

func TestNoContainerGetsTheNodesS3Secrets(t *testing.T) {
	conf := openDir(t)
	save(t, conf, "s3.xml", 0o644, "fs.s3a.bucket.logs.secret.key=hunter2", "fs.s3a.endpoint=store.test")
	save(t, conf, "core-site.xml", 0o644, "fs.s3a.access.key=hunter2", "fs.s3a.secret.key=${first}", "first=${second}",
		"second=hunter2", "fs.s3a.session.token=hunter2", "fs.s3a.encryption.key=hunter2", "fs.s3a.proxy.password=hunter2",
		`<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="s3.xml"/>`)
	dirs := open(t, "", conf)
	for _, owner := range []*account.Account{nil, stranger} {
		values, names := read(t, dirs.For(owner))
		require.Equal(t, []string{"core-site.xml", "yarn-site.xml"}, names)
		require.Equal(t, "store.test", values["fs.s3a.endpoint"])
		for name, value := range values {
			require.NotContains(t, value, "hunter2", name)
		}
	}
}
