package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// instantCluster grants what its slots allow, on three nodes, and ends one container for each News.
type instantCluster struct {
	slots  int
	exit   func(task int) int32
	random *rand.Rand

	asked, granted, mostHeld int
	live                     []events.ContainerID
	tasks                    map[events.ContainerID]int
	runs                     map[int]int
}

func newInstantCluster(slots int, exit func(task int) int32) *instantCluster {
	return &instantCluster{slots: slots, exit: exit, random: rand.New(rand.NewPCG(1, 2)), tasks: map[events.ContainerID]int{}, runs: map[int]int{}}
}

func (c *instantCluster) News() <-chan client.News {
	news := client.News{ClusterNodes: 3}
	if len(c.live) > 0 {
		end := &protocol.Completion{Container: c.live[0], ExitStatus: events.ExitAborted}
		if task, started := c.tasks[end.Container]; started {
			end.ExitStatus = c.exit(task)
		}
		delete(c.tasks, end.Container)
		c.live, news.Completed = c.live[1:], []*protocol.Completion{end}
	}
	for ; c.asked > 0 && len(c.live) < c.slots; c.asked-- {
		c.granted++
		c.live = append(c.live, fmt.Sprint("c", c.granted))
		news.Granted = append(news.Granted, &protocol.Grant{Container: c.live[len(c.live)-1], Node: fmt.Sprint("n", c.random.IntN(3))})
	}
	ready := make(chan client.News, 1)
	if len(news.Granted)+len(news.Completed) > 0 {
		ready <- news
	}
	close(ready)
	return ready
}

func (c *instantCluster) Request(ask *events.Ask) error {
	c.asked += int(ask.Count)
	c.mostHeld = max(c.mostHeld, c.asked+len(c.live))
	return nil
}

func (c *instantCluster) Start(_ context.Context, starts ...client.Start) <-chan client.Result {
	for _, start := range starts {
		task, _ := strconv.Atoi(start.Tag)
		c.tasks[start.Grant.Container] = task
		c.runs[task]++
	}
	results := make(chan client.Result)
	close(results)
	return results
}

func (*instantCluster) Err() error                          { return fmt.Errorf("the job waits, and has asked for nothing") }
func (*instantCluster) Release(...events.ContainerID)       {}
func (*instantCluster) SetProgress(float32)                 {}
func (*instantCluster) AddToBlacklist(...string) error      { return nil }
func (*instantCluster) RemoveFromBlacklist(...string) error { return nil }

func (c *instantCluster) run(t testing.TB, j Job, succeeded []string, failed ...*protocol.FailedTag) *master {
	m := newMaster(j, c, io.Discard)
	m.resume(succeeded, failed)
	require.NoError(t, m.work(t.Context()))
	return m
}

func failEvery(n int) func(int) int32 {
	return func(task int) int32 {
		if task%n == 0 {
			return 1
		}
		return 0
	}
}

func TestAJobHoldsAndAsksForNoMoreThanItsLimitThroughRetries(t *testing.T) {
	c := newInstantCluster(100, failEvery(10))
	m := c.run(t, Job{Tasks: 50, Retries: 2, KeepGoing: true, MaxParallel: 4}, nil)
	require.Equal(t, 4, c.mostHeld)
	require.Greater(t, c.granted, 60, "no grant was given back")
	require.Contains(t, m.outcome(), "5 of 50 tasks failed: 0,10,20,30,40; task 0 failed with exit code 1")
	for task := range 50 {
		require.Equal(t, 1+2*int(c.exit(task)), c.runs[task], task)
	}
}

func TestALaterAttemptRunsOnlyWhatIsLeftOfEachTask(t *testing.T) {
	c := newInstantCluster(2, failEvery(1))
	m := c.run(t, Job{Indexes: "3,7,10-11", Retries: 2, KeepGoing: true}, []string{"3"},
		&protocol.FailedTag{Tag: "7", Failures: 3, Container: "old"}, &protocol.FailedTag{Tag: "10", Failures: 2})
	require.Equal(t, map[int]int{10: 1, 11: 3}, c.runs)
	require.Equal(t, "3 of 4 tasks failed: 7,10-11; task 7 failed in old", m.outcome())
}

func TestALaterAttemptEndsAJobThatWasToStopAtAFailure(t *testing.T) {
	c := newInstantCluster(2, failEvery(1))
	m := c.run(t, Job{Tasks: 9}, nil, &protocol.FailedTag{Tag: "7", Failures: 1, Container: "old"})
	require.Zero(t, c.mostHeld)
	require.Equal(t, "task 7 failed in old", m.outcome())
}

func TestALongListOfFailuresIsCutBetweenIndexes(t *testing.T) {
	m := newInstantCluster(10, failEvery(2)).run(t, Job{Tasks: 2000, KeepGoing: true}, nil)
	require.Regexp(t, `^1000 of 2000 tasks failed: 0,2,[\d,]*,534,536 and more, which`, m.outcome())
	require.Equal(t, 1000, m.failed.Len())
}

func TestOnlyAJobThatNeedsItHasTheLatestFormat(t *testing.T) {
	for want, jobs := range map[int][]Job{
		firstFormat:  {{}, {Gang: true, Retries: 1, View: "ann", Name: "n", Env: map[string][]byte{"A": nil}}},
		latestFormat: {{KeepGoing: true}, {Indexes: "1"}, {MaxParallel: 1}, {After: []string{"application_1_0001"}}},
	} {
		for _, j := range jobs {
			content, err := j.encode()
			require.NoError(t, err)
			var file jobFile
			require.NoError(t, json.Unmarshal(content, &file))
			require.Equal(t, want, file.Version, "%s", content)
		}
	}
}

// BenchmarkArray is the ApplicationMaster's own work. One task in ten fails, and has a retry.
func BenchmarkArray(b *testing.B) {
	for _, tasks := range []int{1000, 100_000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			for b.Loop() {
				newInstantCluster(500, failEvery(10)).run(b, Job{Tasks: tasks, Retries: 1, KeepGoing: true}, nil)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*tasks), "ns/task")
		})
	}
}
