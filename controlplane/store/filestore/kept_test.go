package filestore

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheOldestJobOfTheUserWhoKeepsMostGivesWay(t *testing.T) {
	l, now := newLedger(), time.Now()
	within := limits{user: 1 << 30, all: 1 << 30}
	keep := func(app, user string, files ...fileID) {
		_, err := l.claim(app, user, files, within)
		require.NoError(t, err)
		require.NoError(t, l.claimJob(app, user, savedJob{filesOf: app}, within))
		now = now.Add(time.Second)
		l.keep(app, now)
	}
	keep("modest", "ann", fileID{size: 1 << 20})
	keep("no files", "bob")
	keep("older", "bob", fileID{size: 1 << 20})
	keep("newer", "bob", fileID{size: 1 << 20})
	require.Zero(t, l.total)
	require.Empty(t, l.nextToDelete(time.Time{}, within.all))
	require.Equal(t, "older", l.nextToDelete(time.Time{}, 3<<20))

	for i := range MaxKeptJobs {
		keep(strconv.Itoa(i), "ann")
	}
	require.Equal(t, "modest", l.nextToDelete(time.Time{}, within.all))
	for app := range l.apps {
		l.release(app, false)
	}
	require.Empty(t, l.kept)
	require.Empty(t, l.byUser)
}
