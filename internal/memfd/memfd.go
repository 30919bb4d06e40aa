// Package memfd hands data to a child process in a file that has no path, so nobody can change it on the way.
package memfd

import (
	"os"

	"github.com/cockroachdb/errors"
	"golang.org/x/sys/unix"
)

// Create returns a file in memory, which is read from its start. The name shows only in /proc.
func Create(name string, data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, errors.Wrap(err, "make a file in memory")
	}
	file := os.NewFile(uintptr(fd), name)
	if _, err := file.WriteAt(data, 0); err != nil {
		return nil, errors.CombineErrors(errors.WithStack(err), file.Close())
	}
	return file, nil
}
