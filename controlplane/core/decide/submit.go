package decide

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	// issuedIDLifeMs leaves time to stage large files between taking an ID and submitting it.
	issuedIDLifeMs = 60 * 60 * 1000
	// maxIssuedIDs bounds one user's unused IDs. One more expires the oldest.
	maxIssuedIDs = 4096
	// maxSpecBytes lets a page of history hold the event.
	maxSpecBytes = protocol.MaxMessageBytes - 64<<10
)

// NewApp issues an application ID to the caller.
func (b *Batch) NewApp(caller protocol.Principal) events.AppID {
	b.actAs(caller)
	// Counting one user's takes a scan, which the total nearly always spares.
	if b.state.CountIssuedIDs() >= maxIssuedIDs {
		if unused := slices.Collect(b.state.IssuedIDsOf(caller.Name)); len(unused) >= maxIssuedIDs {
			b.expireID(unused[0])
		}
	}
	id := events.NewAppID(b.state.Timestamp, b.state.LastAppNumber+1)
	expiresAt := b.state.Now.ClusterMs + issuedIDLifeMs
	b.emit(events.Subject{User: caller.Name, App: id}, &events.AppIdIssued{ExpiresAt: expiresAt})
	return id
}

func (b *Batch) expireID(id *projections.IssuedID) {
	b.emit(events.Subject{User: id.User, App: id.App}, &events.AppIdExpired{})
}

// HasApp reports whether an application has been submitted, and is still in memory.
func (b *Batch) HasApp(id events.AppID) bool { return b.state.App(id) != nil }

// SubmitApp starts an application under an ID that was issued to the caller.
func (b *Batch) SubmitApp(caller protocol.Principal, request *protocol.SubmitAppRequest) error {
	return b.SubmitAppWith(caller, request, LaunchSecrets{})
}

// SubmitAppWith is SubmitApp for an application that may have tokens to renew, and clients to let in.
// awaited are the applications that it waits for, which may have left memory.
func (b *Batch) SubmitAppWith(
	caller protocol.Principal, request *protocol.SubmitAppRequest, secrets LaunchSecrets, awaited ...*projections.App,
) error {
	b.actAs(caller)
	if app := b.state.App(request.App); app != nil && app.User == caller.Name {
		return nil // The caller lost our first reply.
	}
	if id := b.state.IssuedID(request.App); id == nil || id.User != caller.Name {
		err := protocol.ErrNotFound.Errorf("the ID %.100q was not issued to %s, has expired, or has been used",
			request.App, caller.Name)
		return errors.WithHint(err, "Take a new application ID and submit again.")
	}
	spec, err := b.specOf(request)
	if err != nil {
		return err
	}
	unsuccessful, err := b.checkAfter(caller, request.After, spec, awaited)
	if err != nil {
		return err
	}
	creation, err := b.admit(caller, request, spec)
	if err != nil {
		return err
	}
	b.recordSubmission(spec, caller, request)
	secrets = b.usable(secrets)
	tokens := bound{"tokens to renew", len(secrets.Tokens), maxAppTokens}
	if err := cmp.Or(b.CheckVersion(spec), within(tokens)); err != nil {
		return err
	}
	for _, fact := range creation {
		b.emitCluster(fact)
	}
	submitted := events.New(caller.Name, events.Subject{User: caller.Name, App: request.App}, spec)
	submitted.Secret = withClientSecret(request.Master, secrets.ClientSecret)
	b.add(submitted)
	defer b.followingLast()()
	app := b.state.App(request.App)
	for _, token := range secrets.Tokens {
		b.addAppToken(app, token, &events.AppTokenAdded{Cancel: !request.KeepTokens})
	}
	b.createAttempt(app)
	if unsuccessful != nil {
		b.failWaitingApp(b.state.App(app.ID), unsuccessful)
	}
	return nil
}

// specOf checks a submission and returns the part of it that the archive keeps.
func (b *Batch) specOf(request *protocol.SubmitAppRequest) (*events.AppSubmitted, error) {
	if err := checkSubmission(request); err != nil {
		return nil, err
	}
	settings := b.state.Settings
	spec := &events.AppSubmitted{
		Name: cmp.Or(request.Name, "N/A"), ApplicationType: cmp.Or(request.ApplicationType, "YARN"),
		ViewAcl: request.ViewAcl, ModifyAcl: request.ModifyAcl, Gang: request.Gang,
		Unmanaged: request.Unmanaged, KeepContainers: request.KeepContainers, FailureValidityMs: request.FailureValidityMs,
		MaxAttempts: min(cmp.Or(max(request.MaxAttempts, 0), settings.DefaultMaxAttempts), settings.GlobalMaxAttempts),
	}
	for _, tag := range request.Tags {
		spec.Tags = append(spec.Tags, strings.ToLower(tag))
	}
	if err := b.addArray(spec, request); err != nil {
		return nil, err
	}
	var amErr, taskErr error
	if request.TaskResource != nil {
		spec.TaskResource, taskErr = b.containerSize("a task", request.TaskResource)
	}
	if request.Unmanaged {
		spec.MaxAttempts = 1 // We cannot start another ApplicationMaster.
	} else {
		describeCommand(spec, request.Master)
		spec.MasterResource, amErr = b.containerSize("the ApplicationMaster", request.MasterResource)
	}
	describeInputs(spec, request.Master)
	describeInputs(spec, request.Task)
	imageErr := b.describeImages(spec, request)
	size := bound{"bytes of command, variables' names and files", proto.Size(spec), maxSpecBytes}
	return spec, cmp.Or(amErr, taskErr, imageErr, within(size), describeService(spec, request))
}

func checkSubmission(request *protocol.SubmitAppRequest) error {
	switch {
	case request.Unmanaged && (request.Master != nil || request.MasterResource != nil):
		return protocol.ErrInvalid.Errorf("an unmanaged application has no ApplicationMaster for the cluster to launch")
	case min(request.Gang, request.LifetimeMs, request.FailureValidityMs) < 0,
		max(request.LifetimeMs, request.FailureValidityMs) > maxTimeoutMs:
		return protocol.ErrInvalid.Errorf("a gang's size, a lifetime or a validity interval is negative, or over 100 years")
	case !request.Unmanaged:
		if err := protocol.CheckLaunch(request.Master); err != nil {
			return err
		}
	}
	bounds := []bound{
		{"containers in a gang", int(request.Gang), protocol.MaxGang},
		nameBound("the name", request.Name),
		tagBound("the application type", request.ApplicationType),
		nameBound("the queue's name", request.Queue),
		nameBound("the view ACL", request.ViewAcl),
		nameBound("the modify ACL", request.ModifyAcl),
		{"tags", len(request.Tags), protocol.MaxAppTags},
		{"applications to wait for", len(request.After), protocol.MaxAfter},
	}
	for _, tag := range request.Tags {
		bounds = append(bounds, nameBound("a tag", tag))
	}
	return cmp.Or(within(bounds...), protocol.CheckLabel(request.Label), protocol.CheckLabel(request.MasterLabel))
}

func describeCommand(spec *events.AppSubmitted, launch *events.LaunchContext) {
	spec.Command = slices.Clone(launch.ShellCommand)
	for _, arg := range launch.Argv {
		spec.Command = append(spec.Command, strings.ToValidUTF8(string(arg), "\uFFFD"))
	}
}

// describeInputs copies what is not secret: no value of the environment, no
// file's content, and no part of a URL that can carry a password.
func describeInputs(spec *events.AppSubmitted, launch *events.LaunchContext) {
	spec.EnvNames = slices.AppendSeq(spec.EnvNames, maps.Keys(launch.GetEnv()))
	slices.Sort(spec.EnvNames)
	spec.EnvNames = slices.Compact(spec.EnvNames)
	spec.Outputs = append(spec.Outputs, launch.GetOutputs()...)
	for _, file := range launch.GetFiles() {
		name := file.Name
		if source, err := url.Parse(file.Url); err == nil && file.Url != "" {
			name = (&url.URL{Scheme: source.Scheme, Host: source.Host, Path: source.Path, Fragment: file.Name}).String()
		}
		spec.Files = append(spec.Files, name)
	}
}
