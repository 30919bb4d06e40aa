package settings

import "strings"

// s3Errors would change where, or as whom, a bucket is reached.
var s3Errors = forEachBucket([]row{
	{keys: "proxy.host",
		why: "Bobbin takes its proxy from the environment", advice: "Set HTTPS_PROXY for the daemons."},
	{keys: "signing-algorithm s3.signing-algorithm", accepts: is("AWS4SignerType", "AWSS3V4SignerType"),
		why: "Bobbin signs only with Signature Version 4"},
	{keys: "http.signer.enabled", accepts: is("false"), why: "Bobbin cannot run a signer"},
	{keys: "s3.client.factory.impl", accepts: is("DefaultS3ClientFactory"), why: "Bobbin cannot run another client"},
	{keys: "accesspoint.arn",
		why: "Bobbin does not reach a bucket through an access point's ARN", advice: "Name its alias as the bucket."},
	{keys: "accesspoint.required", accepts: is("false"), why: "Bobbin does not insist on access points"},
	{keys: "endpoint.fips", accepts: is("false"),
		why: "Bobbin does not pick a FIPS endpoint", advice: "Name it in fs.s3a.endpoint."},
	{keys: "requester.pays.enabled", accepts: is("false"), why: "Bobbin does not offer to pay for requests"},
	{keys: "access.grants.enabled", accepts: is("false"), why: "Bobbin does not ask S3 Access Grants"},
	{keys: "client.s3.custom.headers", why: "Bobbin adds no headers to its requests"},
})

var harmlessForS3 = []row{
	{keys: S3Prefix + "*", why: "only Hadoop's own client of object stores reads it"},
}

// forEachBucket gives each key of the rows its general name and its per-bucket one.
func forEachBucket(some []row) []row {
	for i, r := range some {
		some[i].keys = ""
		for suffix := range strings.FieldsSeq(r.keys) {
			some[i].keys += " " + S3Prefix + suffix + " " + s3BucketPrefix + "NAME." + suffix
		}
	}
	return some
}

// S3Error is the first key that asks for what Bobbin lacks when it uses a bucket, or nil.
func (v *Values) S3Error(bucket string) error {
	for _, r := range s3Errors {
		for _, name := range r.names() {
			name = S3Key{Name: name}.Source(v, bucket)
			if r.refuses(v, name) {
				return v.refusal(name, r)
			}
		}
	}
	return nil
}
