package settings

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin-rm/bobbin/events"
)

// hostsOwn is the part of the keys that the cluster never holds.
const hostsOwn = ""

type partRule struct {
	part     string
	patterns []pattern
}

func keysOf(part, names string) partRule {
	rule := partRule{part: part}
	for name := range strings.FieldsSeq(names) {
		rule.patterns = append(rule.patterns, newPattern(name))
	}
	return rule
}

// partRules are tried in order. A key that none names goes into the log with the queues.
var partRules = sync.OnceValue(func() []partRule {
	return []partRule{
		keysOf(events.PartNodeLists, IncludePath.Name+" "+ExcludePath.Name),
		keysOf(events.PartQueues, `yarn.scheduler.* yarn.resource-types.*`),
		keysOf(events.PartUsers, `hadoop.proxyuser.* yarn.resourcemanager.proxyuser.*`),
		keysOf(hostsOwn, `*bind-host bobbin.shuffle.address bobbin.http.certificate-file bobbin.http.key-file
			bobbin.raft.* bobbin.resourcemanager.min-free-disk-mb`),
		keysOf(events.PartSecrets, `*.password *.secret`),
		keysOf(events.PartPaths, `*.keytab *-keytab-file *.password.file *.truststore *.keystore
			bobbin.kerberos.krb5-conf bobbin.oidc.*-file net.topology.script.file.name yarn.nodemanager.remote-app-log-dir*`),
		keysOf(events.PartUsers, `yarn.admin.acl bobbin.auditor.acl hadoop.security.group* hadoop.user.group.*`),
		keysOf(events.PartDaemons, `yarn.nodemanager.principal yarn.nodemanager.webapp.spnego-principal
			yarn.nodemanager.aux-services yarn.nodemanager.aux-services.*.class yarn.nodemanager.log.retain-seconds
			yarn.nodemanager.pmem-check-enabled yarn.nodemanager.vmem-* yarn.nodemanager.sleep-delay-before-sigkill.ms`),
		// The rest of a node's keys describe its machine, or say what may run there as whom.
		keysOf(hostsOwn, `yarn.nodemanager.* bobbin.nodemanager.* docker.*`),
		keysOf(events.PartDaemons, `hadoop.* dfs.* fs.* ipc.* net.* mapreduce.* spark.* tez.*
			yarn.log-aggregation* yarn.web-proxy.* yarn.resourcemanager.address* yarn.resourcemanager.principal
			yarn.resourcemanager.webapp.* yarn.resourcemanager.amlauncher.* yarn.resourcemanager.delegation*
			yarn.resourcemanager.delayed.* yarn.resourcemanager.proxy-user-privileges.*
			yarn.resourcemanager.system-credentials.* yarn.webapp.*
			bobbin.certificates.* bobbin.hadoop.* bobbin.http.* bobbin.logs.* bobbin.oidc.* bobbin.s3.* bobbin.shuffle.*
			bobbin.spark-shuffle.* bobbin.staging.* bobbin.web-proxy.*`),
	}
})

// partOf says to which part of the cluster's configuration a key belongs.
func partOf(name string) string {
	matches := func(p pattern) bool {
		_, ok := p.match(name)
		return ok
	}
	for _, rule := range partRules() {
		if slices.ContainsFunc(rule.patterns, matches) {
			return rule.part
		}
	}
	return events.PartQueues
}

// loginInURL finds a password in a URL. A user's name alone is no secret.
var loginInURL = regexp.MustCompile(`://[^/\s:]*:[^/\s]*@`)

// partFor is partOf, but for a value that may hold a secret. Queues cannot: all that they say is in history.
func partFor(p property) string {
	part := partOf(p.name)
	readByHosts := part == events.PartUsers || part == events.PartDaemons || part == events.PartPaths
	if readByHosts && (p.secret || loginInURL.MatchString(p.text) || IsS3Secret(p.name, p.text)) {
		return events.PartSecrets
	}
	return part
}
