package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/url"
	"path"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin-rm/bobbin/internal/remotefs"
	"github.com/bobbin-rm/bobbin/internal/s3"
)

// Request is one resource to fetch.
type Request struct {
	// Dir is an empty directory, in which the result is called Name. The name also tells an archive's format.
	Dir, Name string
	// URL is empty if the caller supplies the content, of Size bytes.
	URL           string
	Size          int64
	Type, Pattern string
	TimestampMs   int64
	Sha256        string
	// Content is set if the cache's name for the source is known, and may be believed without a look at the source.
	Content string
	// PublicSource requires a source that everyone may read, and Public makes such a copy.
	PublicSource, Public bool
	User                 string
	Hadoop               hdfs.Config
	// HadoopTokens is a token file. A process gets it on stdin, with the rest of the request.
	HadoopTokens []byte
	// Bucket is set if the URL is an object's.
	Bucket *s3.Config
	Limits Limits
}

// Limits bound what one resource may cost.
type Limits struct{ DownloadBytes, UnpackedBytes, Entries int64 }

// Progress may be read while a fetch runs.
type Progress struct {
	// Done rises with any work, unpacking included. Total is 0 while it is not known.
	Done, Total atomic.Int64
}

// Result describes a finished copy.
type Result struct {
	Bytes, Entries int64
	// Reused says that it was made from a kept copy.
	Reused bool
	// Conda says that it is a conda-pack environment, which is writable unless it is public.
	Conda bool
	// Seal is set if it is a kept copy: the one that was lent, or else a new one in the request's directory.
	Seal *Seal
}

type fetcher struct {
	Request
	ctx      context.Context
	progress *Progress
	remote   *remotefs.FS
	// What is left of the limits.
	downloaded, unpacked, entries *allowance

	cache Cache
	// offer is the cache's last, and restored is set if that has served.
	offer    Offer
	restored *Result
	// identified says that the last query was for the digest of the bytes that were downloaded.
	identified bool
	// stored has the places of the unpacked files that lie uncompressed in the download, by inode.
	stored map[uint64]original
	// storedBytes is how much of the download they are.
	storedBytes int64
}

// Run fetches with the rights of this process. After an error, the caller empties the directory.
func Run(ctx context.Context, request Request, content io.Reader, cache Cache, progress *Progress) (Result, error) {
	f := &fetcher{
		Request: request, ctx: ctx, progress: progress, cache: cache, stored: map[uint64]original{},
		remote: remotefs.New(request.Hadoop, hdfs.Identity{User: request.User, Tokens: request.HadoopTokens}),
	}
	f.allow(request.Limits)
	defer f.remote.Close()
	if request.Bucket != nil {
		bucket, err := s3.New(*request.Bucket)
		if err != nil {
			return Result{}, err
		}
		defer bucket.Close()
		f.remote.Bucket, f.remote.MaxEntries = bucket, request.Limits.Entries
	}
	out, err := f.openTree(request.Dir)
	if err != nil {
		return Result{}, err
	}
	defer out.close()
	if err := f.place(out, content); err != nil {
		return Result{}, err
	}
	result, err := f.finish(out)
	if err == nil && f.Name != downloadName {
		err = Local(out.root.RemoveAll(downloadName))
	}
	return result, err
}

func (f *fetcher) place(out *tree, content io.Reader) error {
	if f.cache != nil && f.Content != "" {
		if reused, err := f.reuse(out, f.Content); reused || err != nil {
			return err
		}
	}
	if f.URL == "" {
		return f.placeFile(out, content, f.Size)
	}
	return f.placeSource(out)
}

func (f *fetcher) finish(out *tree) (Result, error) {
	if f.restored != nil {
		return *f.restored, nil
	}
	result, err := out.measure()
	if err != nil || !f.identified || f.offer.MaxBytes == 0 || result.Bytes > f.offer.MaxBytes {
		return result, err
	}
	return out.keep(result)
}

func (f *fetcher) open(address string) (io.ReadCloser, remotefs.Info, error) {
	if f.PublicSource {
		if err := f.remote.CheckPublic(f.ctx, address); err != nil {
			return nil, remotefs.Info{}, errors.Wrap(err, "it cannot be PUBLIC")
		}
	}
	return f.remote.Open(f.ctx, address)
}

func (f *fetcher) placeSource(out *tree) error {
	source, info, err := f.open(f.URL)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := info.CheckTimestamp(f.TimestampMs); err != nil {
		return err
	}
	switch {
	case !info.IsDir:
		return f.placeFile(out, source, info.Size)
	case f.Sha256 != "":
		return errors.New("the source is a directory, which has no SHA-256")
	}
	return f.copyDirectory(out, f.Name, f.URL)
}

// placeFile verifies the whole file before it unpacks any of it. It looks for a
// kept copy as soon as it knows the digest: at once if that is stated, or else after the download.
func (f *fetcher) placeFile(out *tree, source io.Reader, size int64) (err error) {
	if f.cacheable(size) && f.Sha256 != "" && size >= 0 {
		if source, err = checkReadable(source); err != nil {
			return err
		}
		f.identified = true
		if reused, err := f.reuse(out, f.contentOf(f.Sha256, size)); reused || err != nil {
			return err
		}
	}
	digest, size, err := f.downloadAndVerify(out, source, size)
	if err != nil || f.format() == "" {
		return err
	}
	if f.cacheable(size) && !f.identified {
		f.identified = true
		if reused, err := f.reuse(out, f.contentOf(digest, size)); reused || err != nil {
			return err
		}
	}
	f.progress.Total.Store(0)
	return errors.Wrapf(f.unpackDownload(out), "unpack %s", f.Name)
}

// downloadAndVerify returns a digest only if something needs one.
func (f *fetcher) downloadAndVerify(out *tree, source io.Reader, size int64) (digest string, written int64, err error) {
	f.progress.Total.Store(max(size, 0))
	name := f.Name
	if f.format() != "" {
		name = downloadName
	}
	switch {
	case f.Sha256 == "" && !f.cacheable(size):
		written, err = f.download(out, name, source, size)
		return "", written, err
	case f.sparkLibs():
		written, err = f.download(out, name, source, size)
		if err == nil {
			digest, err = f.digestWithoutTimes(out, written)
		}
		return digest, written, err
	}
	hashing := &hashingReader{source: source, digest: sha256.New()}
	written, err = f.download(out, name, hashing, size)
	sum := hashing.sum()
	if err != nil {
		return "", 0, err
	}
	return hex.EncodeToString(sum), written, CheckDigest(sum, f.Sha256)
}

// CheckDigest compares a SHA-256 with the one that a resource states, if any.
func CheckDigest(digest []byte, stated string) error {
	if sum := hex.EncodeToString(digest); stated != "" && !strings.EqualFold(sum, stated) {
		return errors.Newf("its SHA-256 is %s, not %.100s", sum, stated)
	}
	return nil
}

func (f *fetcher) download(out *tree, name string, source io.Reader, size int64) (int64, error) {
	if size > f.downloaded.left {
		return 0, f.downloaded.exceeded
	}
	written, err := out.writeFile(name, f.meter(source, f.downloaded))
	if err == nil && size >= 0 && written != size {
		return 0, errors.Newf("the source gave %d bytes, not the %d that it announced", written, size)
	}
	return written, errors.Wrap(err, "download")
}

func (f *fetcher) copyDirectory(out *tree, name, address string) error {
	if _, err := entryName(name); err != nil {
		return err
	}
	if err := out.makeDirs(name); err != nil {
		return err
	}
	children, err := f.remote.List(f.ctx, address)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := f.admitEntry(); err != nil {
			return err
		}
		childAddress := strings.TrimSuffix(address, "/") + "/" + url.PathEscape(child.Name())
		if err := f.copyChild(out, path.Join(name, child.Name()), childAddress); err != nil {
			return err
		}
	}
	return nil
}

func (f *fetcher) copyChild(out *tree, name, address string) error {
	source, info, err := f.open(address)
	if err != nil {
		return err
	}
	defer source.Close()
	if info.IsDir {
		return f.copyDirectory(out, name, address)
	}
	_, err = f.download(out, name, source, info.Size)
	return err
}

// downloadName holds an archive beside its unpacked form, whose name has an extension and so differs.
const downloadName = "download"

const (
	formatZip = "zip"
	formatTar = "tar"
)

// format is empty for a file that is only copied.
func (f *fetcher) format() string {
	if f.Type == TypeLayer {
		return formatTar
	}
	if f.Type != events.TypeArchive && f.Type != events.TypePattern {
		return ""
	}
	switch name := strings.ToLower(f.Name); {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		return formatZip
	case strings.HasSuffix(name, ".tar"), strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return formatTar
	}
	return ""
}

// filtered says that only matching entries are unpacked, and the jar is kept among them.
func (f *fetcher) filtered() bool {
	return f.Type == events.TypePattern && strings.EqualFold(path.Ext(f.Name), ".jar")
}

func (f *fetcher) unpackDownload(out *tree) error {
	archive, err := out.root.Open(downloadName)
	if err != nil {
		return Local(err)
	}
	defer archive.Close()
	if err := out.root.Mkdir(f.Name, out.dirMode); err != nil {
		return Local(err)
	}
	inner, err := f.openTree(path.Join(f.Dir, f.Name))
	if err != nil {
		return err
	}
	defer inner.close()
	unpack := f.untar
	if f.format() == formatZip {
		unpack = f.unzip
	}
	if err := unpack(inner, archive); err != nil {
		return err
	}
	if err := inner.applyWhiteouts(); err != nil {
		return err
	}
	if f.filtered() {
		return Local(out.root.Rename(downloadName, path.Join(f.Name, f.Name)))
	}
	return nil
}
