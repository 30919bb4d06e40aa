// Package remotefs reads files by URL, from file://, http://, https://, hdfs://,
// s3:// and s3a://, and writes them to all but the web.
//
// A file:// URL is opened on the calling goroutine, so it has the rights of
// the calling thread. No error shows a URL's password or query.
package remotefs
