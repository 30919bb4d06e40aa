package fetch

import (
	"archive/tar"
	"bufio"
	"bytes"
	"io"
	"os"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	tarBlock = 512
	// tarOverhead is what an entry may take beside its content, on average.
	tarOverhead = 4096
	// slack is for the parts of an archive that belong to no entry.
	slack = 1 << 20
	// maxZstdWindow is what the zstd program takes unless it is told otherwise.
	maxZstdWindow = 128 << 20
)

// damaged explains an error from reading an archive. Errors of limits and disks stay as they are.
func (f *fetcher) damaged(err error) error {
	if err == nil || errors.IsAny(err, ErrNoDisk, f.unpacked.exceeded, f.entries.exceeded) {
		return err
	}
	return errors.Wrap(Local(err), "the archive is truncated or corrupt")
}

// explainDamage is a reader whose errors are explained.
func (f *fetcher) explainDamage(content io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		if err == io.EOF {
			return n, err
		}
		return n, f.damaged(err)
	})
}

// decompress goes by content, as tar does: servers and browsers undo gzip and keep the name.
func decompress(archive io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(archive, 64<<10)
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case string(magic) == "\x28\xb5\x2f\xfd":
		// With no goroutines of its own, it needs no closing.
		return zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return buffered, nil
}

func (f *fetcher) untar(out *tree, archive *os.File) error {
	plain, err := decompress(archive)
	if err != nil {
		return f.damaged(err)
	}
	// Headers and padding can be a bomb too.
	whole := &allowance{f.Limits.UnpackedBytes + f.Limits.Entries*tarOverhead + slack, f.unpacked.exceeded}
	stream := f.meter(plain, whole)
	// Some writers leave out the end marker. Only gzip's checksum tells that from a file that was cut short.
	_, checksummed := plain.(*gzip.Reader)
	checksummed = checksummed || f.Type == TypeLayer
	reader := tar.NewReader(stream)
	for {
		before := whole.left
		header, err := reader.Next()
		switch {
		case err == io.EOF && !checksummed && before-whole.left < tarBlock:
			return f.damaged(errors.New("it has no end marker"))
		case err == io.EOF:
			return f.damaged(drain(stream))
		case err != nil:
			return f.damaged(err)
		}
		if err := f.untarEntry(out, header, f.explainDamage(reader)); err != nil {
			return errors.Wrapf(err, "entry %.100q", header.Name)
		}
	}
}

// drain reaches gzip's checksum. What follows that is padding.
func drain(stream io.Reader) error {
	if _, err := io.Copy(io.Discard, stream); !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

func (f *fetcher) untarEntry(out *tree, header *tar.Header, content io.Reader) error {
	const volumeLabel, incrementalDir = 'V', 'D'
	if err := f.admitEntry(); err != nil || header.Typeflag == tar.TypeXGlobalHeader || header.Typeflag == volumeLabel {
		return err
	}
	name, err := entryName(header.Name)
	if err != nil {
		return err
	}
	if f.Type == TypeLayer && out.noteLayerEntry(name, header) {
		return nil
	}
	switch header.Typeflag {
	case tar.TypeDir, incrementalDir:
		return out.makeDirs(name)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if header.Size > f.unpacked.left {
			return f.unpacked.exceeded
		}
		return out.extract(name, content, header.ModTime)
	case tar.TypeSymlink:
		return out.symlink(name, header.Linkname)
	case tar.TypeLink:
		return out.hardLink(name, header.Linkname)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return nil // These hold no data, and a device would be a way into the machine.
	}
	return errors.Newf("it has the unknown type %q", header.Typeflag)
}
