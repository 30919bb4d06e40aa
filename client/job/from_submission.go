package job

import (
	"slices"
	"time"

	"github.com/bobbin-rm/bobbin/protocol"
)

// FromSubmission returns the job whose Submission this is.
func FromSubmission(request *protocol.SubmitAppRequest) (Job, error) {
	files := request.GetMaster().GetFiles()
	var command []string
	for _, word := range request.GetMaster().GetArgv() {
		command = append(command, string(word))
	}
	start := slices.Index(command, "--") + 1
	if len(files) == 0 || files[0].Name != fileName || start == 0 {
		return Job{}, protocol.ErrInvalid.Errorf("the application is not a job of `bobbin run`")
	}
	j, err := decode(files[0].Content, command[start:])
	j.Name, j.Queue, j.Label, j.Priority = request.Name, request.Queue, request.Label, request.Priority
	j.Lifetime = time.Duration(request.LifetimeMs) * time.Millisecond
	j.After, j.View, j.Modify = request.After, request.ViewAcl, request.ModifyAcl
	return j, err
}
