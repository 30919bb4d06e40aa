package staging

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Scheme starts the URL of a staged file: staged://APP/SHA256/SIZE/NAME. The
// name is the one on the user's machine, whose ending tells an archive's format.
const Scheme = "staged"

func urlOf(app events.AppID, file *protocol.StagedFile, name string) string {
	return (&url.URL{Scheme: Scheme, Host: app, Path: fmt.Sprintf("/%s/%d/%s", file.Sha256, file.Size, name)}).String()
}

// AppOf returns the application under whose ID the file at a URL was staged, if it was.
func AppOf(address string) (_ events.AppID, isStaged bool) {
	app, _, err := parseURL(address)
	return app, err == nil
}

func parseURL(address string) (events.AppID, *protocol.StagedFile, error) {
	if u, err := url.Parse(address); err == nil && u.Scheme == Scheme {
		if parts := strings.Split(u.Path, "/"); len(parts) == 4 {
			if size, err := strconv.ParseInt(parts[2], 10, 64); err == nil && size >= 0 {
				return u.Host, &protocol.StagedFile{Sha256: parts[1], Size: size}, nil
			}
		}
	}
	return "", nil, protocol.ErrInvalid.Errorf("the URL is not of the form %s://APP/SHA256/SIZE/NAME", Scheme)
}
