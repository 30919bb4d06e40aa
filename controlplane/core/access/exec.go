package access

import (
	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

// CheckExec refuses all but a container's owner and admins.
// A command there has the owner's account and secrets, so no ACL or setting widens this.
func CheckExec(caller protocol.Principal, container *projections.Container) error {
	if caller.Role == protocol.RoleAdmin || Owns(caller, container.User) {
		return nil
	}
	err := protocol.ErrForbidden.Errorf("permission denied: %s may not run commands in the containers of %s",
		caller.Name, container.App)
	return errors.WithHint(err, "Only its owner and admins may.")
}
