package job

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/cockroachdb/errors"
)

const (
	fileName = "bobbin-job.json"
	// A job has the first format unless it needs the latest. An older node then refuses it, and ignores no part of it.
	firstFormat, latestFormat = 1, 2
)

// jobFile is the part of a job that may be secret. The command travels apart, where auditors see it.
type jobFile struct {
	Version int `json:"version"`
	// Waits says that the job was to start after other applications.
	Waits bool `json:"waits,omitempty"`
	Job
}

func (j Job) encode() ([]byte, error) {
	if j.Indexes != "" {
		j.Indexes = j.array().Indexes
	}
	first := Job{
		Tasks: j.Tasks, Gang: j.Gang, Retries: j.Retries, Resource: j.Resource, Env: j.Env, Files: j.Files, Tokens: j.Tokens,
	}
	plain, plainErr := json.Marshal(jobFile{Version: firstFormat, Job: first})
	file := jobFile{Version: firstFormat, Waits: len(j.After) > 0, Job: j}
	content, err := json.Marshal(file)
	if err == nil && !bytes.Equal(content, plain) {
		file.Version = latestFormat
		content, err = json.Marshal(file)
	}
	return content, errors.Wrap(errors.CombineErrors(err, plainErr), "encode the job")
}

// Load reads the job from an ApplicationMaster's working directory.
func Load(command []string) (Job, error) {
	content, err := os.ReadFile(fileName)
	if err != nil {
		return Job{}, errors.WithHint(errors.Wrap(err, "read the job"), "Nodes run this command. Use `bobbin run`.")
	}
	return decode(content, command)
}

func decode(content []byte, command []string) (Job, error) {
	var file jobFile
	if err := json.Unmarshal(content, &file); err != nil {
		return Job{}, errors.Wrap(err, "read the job")
	}
	if file.Version < firstFormat || file.Version > latestFormat {
		err := errors.Newf("the job has format %d, and this node reads up to format %d", file.Version, latestFormat)
		return Job{}, errors.WithHint(err, "Submit with the release of bobbin that the nodes run.")
	}
	file.Command, file.waits = command, file.Waits
	return file.Job, file.check()
}
