package job

import (
	"cmp"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// MaxTasks bounds a job, because the tag of every task that succeeds is replicated state.
	MaxTasks = events.MaxTasks
	// EnvTaskIndex holds a task's index, from 0. The index is also its container's tag.
	EnvTaskIndex = "BOBBIN_TASK_INDEX"
	// MasterCommand is the subcommand of bobbin that calls Load and Run.
	MasterCommand = "application-master"
	// ApplicationType marks jobs among a cluster's applications.
	ApplicationType = "BOBBIN"

	masterMemoryMiB = 256
)

// Job is a command to run as Tasks tasks.
type Job struct {
	// Name defaults to the program's base name.
	Name  string `json:"-"`
	Queue string `json:"-"`
	// Label names the nodes for the tasks and the ApplicationMaster. It defaults to the queue's.
	Label string `json:"-"`
	// Priority orders the jobs of a queue, highest first. Nil takes the queue's default.
	Priority *int32 `json:"-"`
	// Lifetime is how long after its submission the job is killed. 0 takes the queue's default.
	Lifetime time.Duration `json:"-"`
	// Command is run with no shell.
	Command []string `json:"-"`
	// After are applications that must succeed before the job starts. It fails if one does not.
	After []events.AppID `json:"-"`
	// View and Modify name who else may see the job and its output, and who may change it too,
	// as YARN ACLs: "user,user group,group", or "*".
	View   string `json:"-"`
	Modify string `json:"-"`
	// waits is what an ApplicationMaster knows of After.
	waits bool

	Tasks int `json:"tasks"`
	// Indexes, such as "3,7,10-20", runs only these tasks. Tasks is then above them all, or 0.
	Indexes string `json:"indexes,omitempty"`
	// KeepGoing runs the other tasks when one has failed for good. The job fails at their end.
	KeepGoing bool `json:"keepGoing,omitempty"`
	// MaxParallel is the most tasks that hold room at once. 0 is no limit.
	MaxParallel int `json:"maxParallel,omitempty"`
	// Service keeps the tasks running until the application is killed.
	Service bool `json:"service,omitempty"`
	// Ports, HealthCheck and GraceMs are those of each task's launch context. A service has defaults for the last two.
	Ports       []string            `json:"ports,omitempty"`
	HealthCheck *events.HealthCheck `json:"healthCheck,omitempty"`
	GraceMs     *int64              `json:"graceMs,omitempty"`
	// Gang has all the tasks granted at once, or none.
	Gang bool `json:"gang,omitempty"`
	// Retries is how often one task may fail and be run again.
	Retries int `json:"retries"`
	// Resource is the size of each task.
	Resource *events.Resource        `json:"resource"`
	Env      map[string][]byte       `json:"env,omitempty"`
	Files    []*events.LocalResource `json:"files,omitempty"`
	// Outputs are globs of the files to keep from each task's directory. Package results fetches them.
	Outputs []string `json:"outputs,omitempty"`
	// Tokens is a Hadoop token file, for Files on a kerberized HDFS or in a bucket. Client.FileTokens makes one.
	Tokens []byte `json:"tokens,omitempty"`
	// Image is the OCI image in which the tasks run, if any.
	Image string `json:"image,omitempty"`
}

// Submission checks the job, and returns the request that runs it.
func (j Job) Submission() (*protocol.SubmitAppRequest, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	content, err := j.encode()
	if err != nil {
		return nil, err
	}
	request := &protocol.SubmitAppRequest{
		Name: j.Name, Queue: j.Queue, ApplicationType: ApplicationType,
		Label: j.Label, Priority: j.Priority, LifetimeMs: j.Lifetime.Milliseconds(),
		Array: j.array(), After: j.After, ViewAcl: j.View, ModifyAcl: j.Modify,
		MasterResource: &events.Resource{MemoryMib: masterMemoryMiB, Vcores: 1},
		TaskResource:   j.Resource,
		Task:           &events.LaunchContext{Env: j.taskEnv(), Files: j.Files, Outputs: j.Outputs},
		Master: &events.LaunchContext{
			Argv:   argv(append([]string{protocol.AgentExecutable, MasterCommand, "--"}, j.Command...)),
			Files:  []*events.LocalResource{{Name: fileName, Content: content}},
			Tokens: j.Tokens, // The leader renews those that it finds here.
		},
	}
	if j.Gang {
		request.Gang = int64(j.Count())
	}
	j.declareService(request)
	if request.Name == "" {
		request.Name = protocol.Clip(filepath.Base(j.Command[0]), protocol.MaxNameBytes)
	}
	return request, protocol.CheckLaunch(request.Master)
}

func (j Job) check() error {
	highest, tasksErr := j.checkTasks()
	switch {
	case len(j.Command) == 0 || j.Command[0] == "":
		return protocol.ErrInvalid.Errorf("the job has no command")
	case tasksErr != nil:
		return tasksErr
	case j.Lifetime != 0 && j.Lifetime < time.Millisecond:
		return protocol.ErrInvalid.Errorf("a lifetime is at least 1ms, not %s", j.Lifetime)
	case j.Retries < 0:
		return protocol.ErrInvalid.Errorf("a task has 0 or more retries, not %d", j.Retries)
	case j.Resource.GetMemoryMib() < 1 || j.Resource.GetVcores() < 1:
		return protocol.ErrInvalid.Errorf("a task needs at least 1 MiB and 1 vcore, not %s", j.Resource.Describe())
	}
	return cmp.Or(j.checkService(), protocol.CheckLabel(j.Label), protocol.CheckLaunch(j.launch(highest)))
}

func (j Job) launch(task int) *events.LaunchContext {
	env := j.taskEnv()
	env[EnvTaskIndex] = []byte(strconv.Itoa(task))
	launch := &events.LaunchContext{Argv: argv(j.Command), Env: env, Files: j.Files, Tokens: j.Tokens, Outputs: j.Outputs}
	return j.supervised(launch)
}

func argv(words []string) [][]byte {
	out := make([][]byte, len(words))
	for i, word := range words {
		out[i] = []byte(word)
	}
	return out
}
