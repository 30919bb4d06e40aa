//go:build hadoop

package hadoop_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/agent/image/imagetest"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

const whereAmI = `
import os
from pyspark.sql import SparkSession
def where(_):
    return open("/image-name").read() + " " + os.environ["FROM_IMAGE"]
context = SparkSession.builder.getOrCreate().sparkContext
print("driver:", where(0), "executors:", *context.parallelize(range(4), 2).map(where).distinct().collect())
`

func TestPySparkRunsInAnImage(t *testing.T) {
	imagetest.Need(t, "runc")
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	registry := imagetest.Start(t)
	prefix := install(t, spark4)
	// Java and Python come through a mount, and need the rest of the C library.
	system := imagetest.Programs(t, "bash", "sh", "id", "rm", "chmod", "ls", "getconf")
	libc := imagetest.Libraries(t, "/bin/sh")[0]
	for _, name := range strings.Fields("libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 libresolv.so.2") {
		path := filepath.Join(filepath.Dir(libc), name)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		system = append(system, imagetest.File(path, string(content)))
	}
	layer := imagetest.Layer(t, imagetest.Tar(t, append(system, imagetest.File("image-name", "spark"))...))
	image := registry.Push(t, "spark:4", imagetest.Image(t, []string{"FROM_IMAGE=yes", "PATH=" + prefix + "/bin:/bin"}, layer))
	// Without HDFS, Spark's ApplicationMaster looks at its staged files on the host.
	staging := t.TempDir()
	mounts := prefix + ":" + prefix + ":ro," + staging + ":" + staging
	r := start(t, spark4, "--replicas", "1", "--set", settings.ImageWritableMounts.Name+"="+staging,
		"--set", settings.ImageRegistries.Name+"="+registry.Host, "--set", settings.ImageReadOnlyMounts.Name+"="+prefix)

	args := strings.Fields("--master yarn --deploy-mode cluster --num-executors 1 --driver-memory 512m --executor-memory 512m" + r.installedJars())
	args = append(args, "--conf", "spark.yarn.stagingDir=file://"+staging)
	for _, variable := range []string{
		protocol.EnvRuntime + "=docker", protocol.EnvDockerImage + "=" + image, protocol.EnvDockerMounts + "=" + mounts,
	} {
		args = append(args, "--conf", "spark.yarn.appMasterEnv."+variable, "--conf", "spark.executorEnv."+variable)
	}
	script := filepath.Join(r.Root, "where.py")
	require.NoError(t, os.WriteFile(script, []byte(whereAmI), 0o600))
	r.shell(`exec spark-submit "$@"`, append(args, script)...).Output()
	app := r.History("--type", "APP_SUBMITTED").Last().App
	require.Contains(t, r.Run("logs", app), "driver: spark yes executors: spark yes\n")
}
