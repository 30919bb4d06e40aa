package settings

const (
	tunesWhatIsOff = "it tunes a feature that is off, and the key that switches that on is an error"
	noJava         = "Bobbin cannot run Java classes"
)

var resourceManagerErrors = []row{
	{keys: "yarn.federation.enabled", accepts: is("false"),
		why: "Bobbin cannot be part of a federation", advice: "Run the subclusters as one cluster."},
	{keys: "yarn.resourcemanager.configuration.provider-class", accepts: is("LocalConfigurationProvider"),
		why:    "Bobbin does not fetch the site files from a shared file system",
		advice: "Copy the files that YARN uses from there."},
	{keys: `yarn.resourcemanager.application-master-service.processors yarn.tracking.url.generator
		yarn.http.rmwebapp.external.classes yarn.http.rmwebapp.custom.dao.classes
		yarn.http.rmwebapp.custom.unwrapped.dao.classes yarn.webapp.custom.webservice.class`, accepts: hadoopClasses,
		why: noJava},
	{keys: "yarn.resourcemanager.delegation-token.always-cancel", accepts: is("false"),
		why: "an application may ask that its tokens outlive it"},
	{keys: "yarn.resourcemanager.application.max-tags", accepts: between(10, 32),
		why: "an application may always have 32 tags"},
	{keys: "yarn.resourcemanager.application.max-tag.length", accepts: between(100, 1024),
		why: "a tag may always have 1,024 bytes"},
}

var harmlessForResourceManager = []row{
	{keys: "*.zk-* *.zk.* *zookeeper* *curator*",
		why: "there is no ZooKeeper; the replicas elect a leader with Raft"},
	{keys: `yarn.resourcemanager.ha.* yarn.resourcemanager.cluster-id yarn.resourcemanager.hostname*
		yarn.resourcemanager.*address* yarn.resourcemanager.epoch*`,
		why: "the replicas and their addresses come from `bobbin cluster init` and `join`"},
	{keys: `yarn.resourcemanager.recovery.* yarn.resourcemanager.*store* yarn.resourcemanager.work-preserving-recovery.*
		yarn.nodemanager.recovery.* yarn.resourcemanager.fail-fast yarn.fail-fast`,
		why: "state is always kept, in each daemon's --dir, and a daemon that cannot keep it stops"},
	{keys: "yarn.node-labels.fs-store.* yarn.node-attribute.fs-store.* yarn.fs-store.file.replication",
		why: "labels are kept in the log; give those that YARN had stored again with `bobbin node label`, " +
			"and list the non-exclusive ones in bobbin.node-labels.non-exclusive"},
	{keys: `yarn.resourcemanager.client.thread-count yarn.resourcemanager.scheduler.client.thread-count
		yarn.resourcemanager.admin.client.thread-count yarn.resourcemanager.resource-tracker.client.thread-count
		yarn.resourcemanager.history-writer.* yarn.dispatcher.* yarn.apps.cache.* yarn.ipc.*
		yarn.resourcemanager.node-ip-cache.expiry-interval-secs yarn.resourcemanager.metrics.runtime.buckets`,
		why: "it tunes the threads, caches or classes of YARN's own process"},
	{keys: `yarn.resourcemanager.container.liveness-monitor.interval-ms
		yarn.resourcemanager.nm.liveness-monitor.interval-ms
		yarn.resourcemanager.amliveliness-monitor.interval-ms yarn.resourcemanager.application-timeouts.monitor.interval-ms
		yarn.resourcemanager.decommissioning-nodes-watcher.poll-interval-secs
		yarn.resourcemanager.delegation.token.remove-scan-interval`,
		why: "it says how often YARN looks for deadlines that have passed, and Bobbin acts when one is due"},
	{keys: `yarn.resourcemanager.nodemanagers.heartbeat-interval-scaling-enable
		yarn.resourcemanager.nodemanagers.heartbeat-interval-min-ms
		yarn.resourcemanager.nodemanagers.heartbeat-interval-max-ms
		yarn.resourcemanager.nodemanagers.heartbeat-interval-speedup-factor
		yarn.resourcemanager.nodemanagers.heartbeat-interval-slowdown-factor`,
		why: "a node reports at once when it has news, and scheduling does not wait for heartbeats"},
	{keys: `yarn.resourcemanager.nodemanager-connect-retries yarn.nodemanager.resourcemanager.connect.*
		yarn.resourcemanager.delegation-token-renewer.thread-retry-interval
		yarn.resourcemanager.delegation-token-renewer.thread-retry-max-attempts`,
		why: "Bobbin's daemons pace their own retries"},
	{keys: "yarn.resourcemanager.nodemanager.minimum.version yarn.nodemanager.resourcemanager.minimum.version",
		why: "it names a version of Hadoop, and the cluster version says which of Bobbin's releases may join"},
	{keys: "yarn.resourcemanager.node-removal-untracked.* yarn.resourcemanager.enable-node-untracked-without-include-path",
		why: "it only says how long nodes that are gone stay in lists"},
	{keys: `yarn.app.attempt.diagnostics.limit.kc yarn.resourcemanager.max-log-aggregation-diagnostics-in-memory
		yarn.resourcemanager.delegation-token.max-conf-size-bytes yarn.nodemanager.container-diagnostics-maximum-size`,
		why: "it bounds YARN's memory, and Bobbin has fixed limits of its own"},
	{keys: `yarn.webapp.ui1.* yarn.webapp.ui2.* yarn.webapp.filter-invalid-xml-chars yarn.resourcemanager.proxy.*
		yarn.http.rmwebapp.scheduler.page.class hadoop.http.rmwebapp.scheduler.page.class`,
		why: "it is for YARN's web pages and proxy, and Bobbin has its own"},
	{keys: `yarn.timeline-service.* yarn.*system-metrics-publisher.* yarn.log.server.*
		yarn.nodemanager.collector-service.* yarn.nodemanager.emit-container-events security.applicationhistory.protocol.acl`,
		why: "`bobbin history` and `bobbin logs` take the place of the history servers"},
}

// forOthers come last, as the first family that matches counts.
var forOthers = []row{
	{keys: "yarn.client.* yarn.resourcemanager.connect.* yarn.app.container.log.*",
		why: "only clients and jobs read it"},
	{keys: "yarn.application.classpath",
		why: "only jobs read it, and nodes pass it on to their containers"},
	{keys: `yarn.federation.* yarn.router.* yarn.nodemanager.amrmproxy.* yarn.nodemanager.least-load-policy-selector.*`,
		why: "it is for federation, and the keys that switch that on are errors"},
	{keys: "yarn.sharedcache.*",
		why: "jobs upload their files as usual, and nodes keep archives by their content"},
	{keys: "yarn.webapp.api-service.enable yarn.service.* yarn.registry.class",
		why: "it is for YARN's service framework, whose calls get an error"},
	{keys: "yarn.is.minicluster yarn.minicluster.*",
		why: "it is for Hadoop's own tests"},
	{keys: "hadoop.* dfs.* fs.* io.* ipc.* net.* ha.* mapreduce.* mapred.* yarn.app.mapreduce.*",
		why: "it is for another part of Hadoop"},
}
