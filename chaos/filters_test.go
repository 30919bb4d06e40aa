package chaos_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/chaos/harness"
	"github.com/bobbin-rm/bobbin/events"
)

func TestFiltersAndNamesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--replicas", "1", "--nodes", "1")
	c.Run("run", "--name", "works", "--lifetime", "7d", "--", "true")
	c.Try("run", "--name", "breaks", "--", "false")
	for status, name := range map[string]string{"succeeded": "works", "FAILED": "breaks"} {
		listed := harness.Read[[]struct{ Name string }](c, "app", "list", "--final-status", status, "--json")
		require.Equal(t, []struct{ Name string }{{name}}, listed)
	}
	node := c.Nodes[0].ID
	user := harness.Read[[]struct{ User string }](c, "app", "list", "--json")[0].User
	for command, want := range map[string]string{
		"app list --final-status success":              "write one of SUCCEEDED",
		"app list --queue Default":                     `there is no queue "Default"; the nearest is "default"`,
		"history --queue root.defualt":                 `the nearest is "root.default"`,
		"app list --user " + user + "x":                `the nearest is "` + user + `"`,
		"history --user " + user + "x":                 `the nearest is "` + user + `"`,
		"token list --user nobody":                     `no token has the holder "nobody"`,
		"history --node x" + node:                      `the nearest is "` + node + `"`,
		"container list --node x" + node:               "The nearest is " + node,
		"node cordon x" + node:                         "The nearest is " + node,
		"history --app application_1700000000000_0007": "no event",
	} {
		require.Contains(t, c.Try(strings.Fields(command)...).Stderr, want, command)
	}
	require.Empty(t, c.Try("app", "list", "--queue", "default", "--state", "running").Stderr)
	host := strings.ToUpper(events.HostOf(node))
	require.Contains(t, c.Run("node", "status", host), node)
	require.Contains(t, c.Run("node", "cordon", host), node)
	c.Run("container", "list", "--node", host)
}
