package job

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// MaxTasks bounds a job, because the tag of every task that succeeds is replicated state.
	MaxTasks = 1_000_000
	// EnvTaskIndex holds a task's index, from 0. The index is also its container's tag.
	EnvTaskIndex = "BOBBIN_TASK_INDEX"
	// MasterCommand is the subcommand of bobbin that calls Load and Run.
	MasterCommand = "application-master"
	// ApplicationType marks jobs among a cluster's applications.
	ApplicationType = "BOBBIN"

	fileName        = "bobbin-job.json"
	fileVersion     = 1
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

	Tasks int `json:"tasks"`
	// Gang has all the tasks granted at once, or none.
	Gang bool `json:"gang,omitempty"`
	// Retries is how often one task may fail and be run again.
	Retries int `json:"retries"`
	// Resource is the size of each task.
	Resource *events.Resource        `json:"resource"`
	Env      map[string][]byte       `json:"env,omitempty"`
	Files    []*events.LocalResource `json:"files,omitempty"`
	// Tokens is a Hadoop token file, for Files on a kerberized HDFS. Client.HDFSTokens makes one.
	Tokens []byte `json:"tokens,omitempty"`
	// Image is the OCI image in which the tasks run, if any.
	Image string `json:"image,omitempty"`
}

// jobFile is the part of a job that may be secret. The command travels apart, where auditors see it.
type jobFile struct {
	Version int `json:"version"`
	Job
}

// Submission checks the job, and returns the request that runs it.
func (j Job) Submission() (*protocol.SubmitAppRequest, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	content, err := json.Marshal(jobFile{fileVersion, j})
	if err != nil {
		return nil, errors.Wrap(err, "encode the job")
	}
	request := &protocol.SubmitAppRequest{
		Name: j.Name, Queue: j.Queue, ApplicationType: ApplicationType,
		Label: j.Label, Priority: j.Priority, LifetimeMs: j.Lifetime.Milliseconds(),
		MasterResource: &events.Resource{MemoryMib: masterMemoryMiB, Vcores: 1},
		TaskResource:   j.Resource,
		Task:           &events.LaunchContext{Env: j.Env, Files: j.Files},
		Master: &events.LaunchContext{
			Argv:   argv(append([]string{protocol.AgentExecutable, MasterCommand, "--"}, j.Command...)),
			Files:  []*events.LocalResource{{Name: fileName, Content: content}},
			Tokens: j.Tokens, // The leader renews those that it finds here.
		},
	}
	if j.Gang {
		request.Gang = int64(j.Tasks)
	}
	if request.Name == "" {
		request.Name = protocol.Clip(filepath.Base(j.Command[0]), protocol.MaxNameBytes)
	}
	return request, protocol.CheckLaunch(request.Master)
}

// Load reads the job from an ApplicationMaster's working directory.
func Load(command []string) (Job, error) {
	var file jobFile
	content, err := os.ReadFile(fileName)
	if err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err != nil {
		return Job{}, errors.WithHint(errors.Wrap(err, "read the job"), "Nodes run this command. Use `bobbin run`.")
	}
	if file.Version != fileVersion {
		err := errors.Newf("the job has format %d, and this node reads format %d", file.Version, fileVersion)
		return Job{}, errors.WithHint(err, "Submit with the release of bobbin that the nodes run.")
	}
	file.Command = command
	return file.Job, file.check()
}

func (j Job) check() error {
	switch {
	case len(j.Command) == 0 || j.Command[0] == "":
		return protocol.ErrInvalid.Errorf("the job has no command")
	case j.Tasks < 1 || j.Tasks > MaxTasks:
		return protocol.ErrInvalid.Errorf("a job has from 1 to %d tasks, not %d", MaxTasks, j.Tasks)
	case j.Gang && j.Tasks > protocol.MaxGang:
		return protocol.ErrInvalid.Errorf("a gang has at most %d tasks, not %d", protocol.MaxGang, j.Tasks)
	case j.Lifetime != 0 && j.Lifetime < time.Millisecond:
		return protocol.ErrInvalid.Errorf("a lifetime is at least 1ms, not %s", j.Lifetime)
	case j.Retries < 0:
		return protocol.ErrInvalid.Errorf("a task has 0 or more retries, not %d", j.Retries)
	case j.Resource.GetMemoryMib() < 1 || j.Resource.GetVcores() < 1:
		return protocol.ErrInvalid.Errorf("a task needs at least 1 MiB and 1 vcore, not %s", j.Resource.Describe())
	}
	return cmp.Or(protocol.CheckLabel(j.Label), protocol.CheckLaunch(j.launch(j.Tasks-1)))
}

func (j Job) launch(task int) *events.LaunchContext {
	env := make(map[string][]byte, len(j.Env)+1)
	maps.Copy(env, j.Env)
	env[EnvTaskIndex] = []byte(strconv.Itoa(task))
	return &events.LaunchContext{Argv: argv(j.Command), Env: env, Files: j.Files, Tokens: j.Tokens}
}

func argv(words []string) [][]byte {
	out := make([][]byte, len(words))
	for i, word := range words {
		out[i] = []byte(word)
	}
	return out
}
