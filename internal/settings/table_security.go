package settings

const (
	fixedSessions = "this key does not shorten the console's sessions"
	fixedKeys     = "Bobbin does not change its keys at intervals"
	rotateKeys    = "Run `bobbin cluster rotate-keys` from a timer."
)

// securityErrors ask for a protection without which no daemon may start.
var securityErrors = []row{
	{keys: "hadoop.http.filter.initializers", accepts: hadoopClasses,
		why: "Bobbin cannot run servlet filters"},
	{keys: "hadoop.ssl.require.client.cert", accepts: is("false"),
		why: "Bobbin asks clients for a token, and not for a certificate"},
	{keys: "yarn.authorization-provider", accepts: is("ConfiguredYarnAuthorizer"),
		why:    "Bobbin cannot run an authorizer such as Ranger's",
		advice: "Write its policies as the queues' ACLs."},
	{keys: "yarn.intermediate-data-encryption.enable", accepts: is("false"),
		why:    "Bobbin does not encrypt what containers write to disk",
		advice: "Put the local directories on encrypted disks."},
	{keys: "yarn.nodemanager.runtime.linux.sandbox-mode", accepts: is("disabled"),
		why: "Bobbin has no Java sandbox"},
	{keys: "yarn.nodemanager.runtime.linux.type", accepts: is("default"),
		why: "a container that asks for no image is a process of the host"},
	{keys: "hadoop.security.saslproperties.resolver.class", accepts: is("SaslPropertiesResolver"),
		why: "Bobbin asks the same hadoop.rpc.protection of every client"},
	{keys: "hadoop.security.sasl.mechanism", accepts: is("DIGEST-MD5"),
		why: "Bobbin's Hadoop IPC has only DIGEST-MD5"},
	{keys: "yarn.resourcemanager.application-https.policy", accepts: is("NONE", "LENIENT"),
		why: "Bobbin gives applications no certificates, and reaches their UIs without TLS too"},
	{keys: "hadoop.security.instrumentation.requires.admin", accepts: is("false"),
		why: "every user may read /jmx"},
	{keys: "hadoop.http.authentication.token.validity", accepts: is("36000"), why: fixedSessions},
	{keys: "hadoop.http.authentication.token.max-inactive-interval", accepts: is("-1"), why: fixedSessions},
	{keys: "yarn.resourcemanager.delegation.key.update-interval", accepts: is("86400000"),
		why: fixedKeys, advice: rotateKeys},
	{keys: `yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs
		yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs
		yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs`, accepts: is("86400"),
		why: fixedKeys, advice: rotateKeys},
	{keys: "yarn.nodemanager.bind-host", accepts: is("0.0.0.0", "::"),
		why: "a node listens where yarn.nodemanager.webapp.address and bobbin.shuffle.address say"},
	{keys: "yarn.resourcemanager.bind-host yarn.web-proxy.bind-host", accepts: is("0.0.0.0", "::"),
		why: "a replica's addresses come from `bobbin cluster init` and `join`"},
	{keys: "hadoop.security.impersonation.provider.class", accepts: is("DefaultImpersonationProvider"),
		why: "only hadoop.proxyuser.* says who may act as another user"},
}

var harmlessForSecurity = []row{
	{keys: "yarn.webapp.filter-entity-list-by-user yarn.resourcemanager.display.per-user-apps",
		why: "a list always has just the applications that its reader may view"},
	{keys: "yarn.http.policy hadoop.ssl.enabled",
		why: "HTTP always has TLS, except on loopback"},
	{keys: "hadoop.http.authentication.simple.anonymous.allowed",
		why: "every request needs a token"},
	{keys: "yarn.resourcemanager.resource-tracker.nm.ip-hostname-check",
		why: "a node proves its name with its own credential"},
	{keys: "yarn.resourcemanager.webapp.rest-csrf.* yarn.nodemanager.webapp.rest-csrf.*",
		why: "the REST API takes no cookie, so no header is needed to tell its callers from other sites"},
	{keys: `yarn.webapp.xfs-filter.enabled yarn.resourcemanager.webapp.xfs-filter.xframe-options
		yarn.nodemanager.webapp.xfs-filter.xframe-options`,
		why: "no site may put the console in a frame"},
	{keys: "yarn.resourcemanager.webapp.cross-origin.enabled yarn.nodemanager.webapp.cross-origin.enabled",
		why: "it lets YARN's own pages call its daemons, which the console does without it"},
	{keys: "yarn.web-proxy.principal yarn.web-proxy.keytab",
		why: "the proxy is part of each replica, and has its keytab"},
	{keys: "hadoop.security.groups.cache.*",
		why: "old groups always stand in while new ones are looked up"},
	{keys: "hadoop.security.group.mapping.ldap.num.attempts.before.failover",
		why: "the next LDAP server is tried after each failure"},
	{keys: "hadoop.security.group.mapping.ldap.ssl.*",
		why: "LDAP's certificates are PEM files with no password"},
}
