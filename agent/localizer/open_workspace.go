package localizer

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/protocol"
)

// OpenWorkspace opens a container's directory with its owner's rights, even if an earlier agent made it.
func (s *Service) OpenWorkspace(claims *protocol.ContainerClaims) (root *os.Root, _ error) {
	owner, err := s.config.Account(claims.User)
	if err != nil {
		return nil, err
	}
	disks, failures := s.disks(s.config.CleanupDirs())
	for _, d := range disks {
		err := owner.DoInPlace(func() (err error) {
			root, err = openInParent(d.containerDir(claims))
			return err
		})
		if err == nil {
			return root, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.CombineErrors(err, failures)
		}
	}
	return nil, errors.CombineErrors(failures, errors.New("the container's directory is gone"))
}

// openInParent follows no link, in the directory's place, that leads out of its parent.
func openInParent(dir string) (*os.Root, error) {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer parent.Close()
	// With the dot, a pipe in its place is refused, and not opened.
	root, err := parent.OpenRoot(filepath.Base(dir) + "/.")
	return root, errors.WithStack(err)
}
