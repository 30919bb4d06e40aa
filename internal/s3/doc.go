// Package s3 reads and writes the objects of one bucket, under the fs.s3a.* keys of Hadoop's S3A connector.
//
// ForJob and ForDaemon each make a Config. The first has only the credentials that a job brought, and only the
// second may ask a metadata service. Either reaches no endpoint but those that the operator has named.
//
// An error says in its own text what to do, because diagnostics carry no hints. None shows a credential.
package s3
