package oci

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// The agent's program takes each of these as its only argument.
const prepareCommand, initCommand = "container-runtime", "container-init"

// exitCannotStart is Docker's code for a failure of the runtime, and not of the command.
const exitCannotStart = 125

// Both start here, and so spare the time and memory that the program's other packages take to initialize.
func init() { //nolint:gochecknoinits // See above.
	if len(os.Args) != 2 || os.Args[1] != prepareCommand && os.Args[1] != initCommand {
		return
	}
	code := exitCannotStart
	var err error
	if os.Args[1] == initCommand {
		code, err = serveInit()
	} else {
		err = prepare()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	os.Exit(code)
}

// prepare becomes the runtime, unless it fails. It starts in the bundle.
func prepare() error {
	dir, err := os.Getwd()
	if err != nil {
		return errors.WithStack(err)
	}
	bundle := Bundle(dir)
	p, err := bundle.readPlan()
	if err != nil {
		return err
	}
	unix.Umask(0o022)
	config, err := p.assemble(bundle.path(scratchName))
	if err != nil {
		return err
	}
	err = errors.Join(writeJSON(bundle.path("config.json"), config), writeJSON(bundle.path(processName), config.Process))
	if err != nil {
		return err
	}
	argv := arguments(p.Runtime.Path, bundle, "run", "--bundle", dir)
	return errors.Wrapf(unix.Exec(argv[0], argv, nil), "run %s", argv[0])
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return errors.WithStack(err)
	}
	return errors.WithStack(os.WriteFile(path, text, 0o600))
}

// assemble makes every mount that the runtime's configuration refers to.
func (p *plan) assemble(scratch string) (*specs.Spec, error) {
	if err := unix.Mount("", "/", "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return nil, errors.Wrap(err, "keep mounts from the host")
	}
	if err := freezeCgroups(); err != nil {
		return nil, err
	}
	if err := unix.Mount("tmpfs", scratch, "tmpfs", 0, "mode=0755"); err != nil {
		return nil, errors.Wrap(err, "mount a tmpfs")
	}
	if err := os.Chdir(scratch); err != nil {
		return nil, errors.WithStack(err)
	}
	if err := stackLayers(p.Layers); err != nil {
		return nil, err
	}
	if err := p.writeEtc(); err != nil {
		return nil, errors.Wrap(err, "add the owner and the host's resolver to the image's /etc")
	}
	mounts, err := p.stageMounts(scratch)
	if err != nil {
		return nil, err
	}
	return p.config(filepath.Join(scratch, rootName), mounts)
}

// freezeCgroups keeps the runtime from making a cgroup, or moving the container to one.
func freezeCgroups() error {
	return errors.Wrap(makeReadOnly("/sys"), "make /sys read-only, which needs Linux 5.12")
}

func makeReadOnly(path string) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

const rootName = "root"

// OpaqueAttribute marks a directory of a layer that hides those of lower layers.
const OpaqueAttribute = "user.overlay.opaque"

// stackLayers mounts the root. Its upper layer takes only mount points and /etc, before the runtime makes it read-only.
func stackLayers(layers []string) error {
	for _, dir := range []string{"empty", "upper", "work", rootName} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return errors.WithStack(err)
		}
	}
	var lower []string
	for i, layer := range slices.Backward(layers) {
		// The options have to fit in a page, so they name short links.
		lower = append(lower, strconv.Itoa(i))
		if err := os.Symlink(layer, strconv.Itoa(i)); err != nil {
			return errors.WithStack(err)
		}
		// Overlayfs does not look at the top directory's attribute.
		if _, err := unix.Getxattr(layer, OpaqueAttribute, nil); err == nil {
			break
		}
	}
	options := "userxattr,upperdir=upper,workdir=work,lowerdir=" + strings.Join(append(lower, "empty"), ":")
	return errors.Wrap(unix.Mount("overlay", rootName, "overlay", 0, options), "mount the layers with overlayfs")
}

func (p *plan) writeEtc() error {
	root, err := os.OpenRoot(rootName)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll("etc", 0o755); err != nil {
		return err
	}
	uid, gid := 0, 0
	if p.Owner != nil {
		uid, gid = p.Owner.UID, p.Owner.GID
	} else if p.Command.Rootless != nil {
		uid, gid = p.Command.Rootless.UID, p.Command.Rootless.GID
	}
	field := strings.NewReplacer(":", "_", "\n", "_").Replace
	// The first line with an ID is the one that counts.
	passwd := fmt.Appendf(nil, "%s:x:%d:%d::%s:/bin/sh\n", field(p.User), uid, gid, field(p.Home))
	group := fmt.Appendf(nil, "%s:x:%d:\n", field(p.User), gid)
	files := map[string][]byte{
		"etc/passwd": append(passwd, readSmall(root, "etc/passwd")...),
		"etc/group":  append(group, readSmall(root, "etc/group")...),
	}
	for _, name := range []string{"etc/hosts", "etc/resolv.conf"} {
		if content, err := os.ReadFile("/" + name); err == nil {
			files[name] = content
		}
	}
	for name, content := range files {
		if err := errors.Join(root.RemoveAll(name), root.WriteFile(name, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// readSmall finds nothing in a file that the image lacks.
func readSmall(root *os.Root, name string) []byte {
	const most = 1 << 20
	file, err := root.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, most))
	return content
}
