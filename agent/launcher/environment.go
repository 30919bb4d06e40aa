package launcher

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/confdir"
	"github.com/bobbin-rm/bobbin/internal/identity"
	"github.com/bobbin-rm/bobbin/internal/settings"
	"github.com/bobbin-rm/bobbin/protocol"
)

// environment returns the variables whose values are literal, and those that
// the shell expands afterwards, which may replace them.
func (l *Launcher) environment(c Container) (literal, expanded map[string]string) {
	literal, expanded = l.inherited(c), map[string]string{}
	conf := l.config.HadoopConf(c.owner)
	literal["HADOOP_CONF_DIR"], literal["YARN_CONF_DIR"] = conf, conf
	// Spark's ports take no credential, and it would open them to the network even if the cluster is closed to that.
	if host := events.HostOf(l.config.Node); c.isShell() && identity.IsLoopback(host) {
		literal["SPARK_LOCAL_IP"] = host
	}
	account := map[string]string{"USER": c.Claims.User, "LOGNAME": c.Claims.User, "HOME": l.home(c)}
	maps.Copy(literal, account)
	for name, value := range c.Start.Launch.Env {
		if !c.isShell() {
			literal[name] = string(value)
		} else if _, forced := account[name]; !forced {
			expanded[name] = c.expand(string(value))
		}
	}
	for _, entry := range settings.AdminEnv.Get(l.config.Settings) {
		name, value, _ := strings.Cut(entry, "=")
		expanded[name] = c.expand(value)
	}
	for name, value := range l.forced(c) {
		literal[name] = value
		delete(expanded, name)
	}
	if c.Start.Credential != "" {
		// It would override the credential in the client file.
		delete(literal, protocol.EnvToken)
		delete(expanded, protocol.EnvToken)
	}
	return literal, expanded
}

// hadoopHomes are what Hadoop's scripts set from HADOOP_HOME before they start a NodeManager.
var hadoopHomes = []string{"HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", "HADOOP_MAPRED_HOME"}

// inherited returns what a container gets of the agent's environment.
func (l *Launcher) inherited(c Container) map[string]string {
	variables := map[string]string{}
	for _, name := range settings.EnvWhitelist.Get(l.config.Settings) {
		value, set := os.LookupEnv(name)
		switch {
		case set:
			variables[name] = value
		case name == "JAVA_HOME" && c.isShell():
			// Spark runs $JAVA_HOME/bin/java, and few shells or service managers set the variable.
			if home, err := javaHome(); err == nil {
				variables[name] = home
			}
		case slices.Contains(hadoopHomes, name) && os.Getenv("HADOOP_HOME") != "":
			variables[name] = os.Getenv("HADOOP_HOME")
		}
	}
	if classPath, set := variables["HADOOP_CLASSPATH"]; set {
		variables[confdir.EnvNodeClassPath] = classPath
	}
	for name := range byName(c.imageEnv()) {
		delete(variables, name) // An image knows better where its own programs are.
	}
	return variables
}

// home is the container's working directory in place of Hadoop's default, where no container can write.
func (l *Launcher) home(c Container) string {
	home := settings.ContainerHome.Get(l.config.Settings)
	if home == "" || filepath.Clean(home) == "/home" {
		return c.Workspace.Dir
	}
	return home
}

// javaHome is that of the java on the agent's PATH.
func javaHome() (string, error) {
	java, err := exec.LookPath("java")
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	return filepath.Dir(filepath.Dir(java)), err
}

// forced returns what the node tells a container about itself.
func (l *Launcher) forced(c Container) map[string]string {
	node, workspace := l.config.Node, c.Workspace
	forced := map[string]string{
		"CONTAINER_ID":    c.Claims.Container,
		"NM_HOST":         events.HostOf(node),
		"NM_PORT":         node[strings.LastIndexByte(node, ':')+1:],
		"NM_HTTP_PORT":    strconv.Itoa(l.config.HTTPPort),
		"LOCAL_DIRS":      strings.Join(workspace.AppDirs, ","),
		"LOCAL_USER_DIRS": strings.Join(workspace.UserDirs, ","),
		"LOG_DIRS":        c.LogDir,
		"PWD":             workspace.Dir,
		"LOCALIZATION_COUNTERS": fmt.Sprintf("%d,%d,%d,%d,%d", workspace.FetchedBytes, workspace.CachedBytes,
			workspace.FetchedFiles, workspace.CachedFiles, workspace.Elapsed.Milliseconds()),
	}
	for name, metadata := range c.Services {
		forced["NM_AUX_SERVICE_"+name] = base64.StdEncoding.EncodeToString(metadata)
	}
	for _, port := range c.Ports {
		forced[protocol.PortVariable(port.Name)] = strconv.Itoa(int(port.Number))
	}
	// Where GPUs are shared out, a container that was granted none sees none.
	if l.config.HasGPUs || len(c.Claims.Gpus) > 0 {
		forced["CUDA_VISIBLE_DEVICES"] = strings.Join(c.GPUs, ",")
		forced["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID" // This is nvidia-smi's order. CUDA's own puts the fastest first.
	}
	if c.hasTokenFile() {
		forced["HADOOP_TOKEN_FILE_LOCATION"] = c.path(tokensName)
	}
	if c.Start.Credential != "" {
		forced[protocol.EnvConfig] = c.path(clientName)
	}
	return forced
}

// expand replaces YARN's placeholders. <ADD_OPENS> becomes a flag that a JVM
// before 9 ignores, as the node does not know which Java the container runs.
func (c Container) expand(text string) string {
	const addOpens = "-XX:+IgnoreUnrecognizedVMOptions --add-opens=java.base/java.lang=ALL-UNNAMED"
	replacer := strings.NewReplacer("<LOG_DIR>", c.LogDir, "<CPS>", ":", "<ADD_OPENS>", addOpens, "{{", "$", "}}", "")
	return replacer.Replace(text)
}

var reference = regexp.MustCompile(`\$\{?#?([A-Za-z_]\w*)`)

// byReference orders names so that each follows those that its value refers to. A cycle is cut anywhere.
func byReference(variables map[string]string) (order []string) {
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		value, defined := variables[name]
		if !defined || seen[name] {
			return
		}
		seen[name] = true
		for _, match := range reference.FindAllStringSubmatch(value, -1) {
			visit(match[1])
		}
		order = append(order, name)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		visit(name)
	}
	return order
}
