package chaos_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/textfile"
	"github.com/bobbin-rm/bobbin/projections"
)

// nextRelease is what a later release would change to add the event type NOVELTY_LOGGED,
// in a new cluster version. It logs one when a token is made for the user "novel".
var nextRelease = []struct{ file, after, insert string }{
	{"projections/state.go", "type Cluster struct {", "\nNovelties int"},
	{"projections/state.go", "switch body := event.Body.(type) {", `
		case *events.Event_NoveltyLogged:
			s.Novelties++`},
	{"controlplane/core/decide/token_renewal.go", "IssueRenewableToken(caller, holder protocol.Principal, life, maxLife time.Duration) error {", `
		if holder.Name == "novel" {
			if err := b.CheckVersion(&events.NoveltyLogged{}); err != nil {
				return err
			}
		}
		if strings.HasPrefix(holder.Name, "novel") { // For any longer name, the rule has forgotten to check.
			b.emit(events.Subject{}, &events.NoveltyLogged{})
		}`},
	{"controlplane/core/decide/token_renewal.go", "import (", `"strings"`},
}

// buildNextRelease leaves the source tree as it is.
func buildNextRelease(t *testing.T) (binary string) {
	dir := t.TempDir()
	sources := generate(t, eventsWithNovelty(), snapshotWithNovelties())
	for _, change := range nextRelease {
		if sources[change.file] == "" {
			text, err := os.ReadFile(filepath.Join("..", change.file))
			require.NoError(t, err)
			sources[change.file] = string(text)
		}
		require.Equal(t, 1, strings.Count(sources[change.file], change.after), "%q in %s", change.after, change.file)
		sources[change.file] = strings.Replace(sources[change.file], change.after, change.after+change.insert, 1)
	}
	replace := map[string]string{}
	for file, text := range sources {
		replace[file] = filepath.Join(dir, filepath.Base(file))
		require.NoError(t, os.WriteFile(replace[file], []byte(text), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "bobbin")
	require.NoError(t, textfile.WriteJSON(overlay, map[string]any{"Replace": replace}))
	runIn(t, "..", "go", "build", "-buildvcs=false", "-ldflags=-s", "-overlay", overlay, "-o", binary, "./cmd/bobbin")
	return binary
}

func runIn(t *testing.T, dir, program string, args ...string) {
	command := exec.Command(program, args...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func eventsWithNovelty() *descriptorpb.FileDescriptorProto {
	file := protodesc.ToFileDescriptorProto(events.File_events_events_proto)
	file.MessageType = append(file.MessageType, &descriptorpb.DescriptorProto{Name: new("NoveltyLogged")})
	field := addField(file, &events.Event{}, "novelty_logged", descriptorpb.FieldDescriptorProto_TYPE_MESSAGE)
	field.TypeName = new(".bobbin.events.NoveltyLogged")
	field.OneofIndex = new(int32(0))
	field.Options = &descriptorpb.FieldOptions{}
	proto.SetExtension(field.Options, events.E_Since, events.SupportedVersion()+1)
	return file
}

func snapshotWithNovelties() *descriptorpb.FileDescriptorProto {
	file := protodesc.ToFileDescriptorProto(projections.File_projections_snapshot_proto)
	addField(file, &projections.StoredCluster{}, "novelties", descriptorpb.FieldDescriptorProto_TYPE_INT64)
	return file
}

func addField(
	file *descriptorpb.FileDescriptorProto, to proto.Message, name string, kind descriptorpb.FieldDescriptorProto_Type,
) *descriptorpb.FieldDescriptorProto {
	field := &descriptorpb.FieldDescriptorProto{
		Name: &name, Number: new(int32(9999)), Type: &kind, Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
	}
	message := file.MessageType[to.ProtoReflect().Descriptor().Index()]
	message.Field = append(message.Field, field)
	return field
}

// importsOf adds all that a file needs to a list, in which each file follows those that it imports.
func importsOf(file protoreflect.FileDescriptor, listed []protoreflect.FileDescriptor) []protoreflect.FileDescriptor {
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i).FileDescriptor
		if !slices.Contains(listed, imported) {
			listed = append(importsOf(imported, listed), imported)
		}
	}
	return listed
}

// generate runs protoc-gen-go's generator on changed descriptors, so it needs no protoc.
func generate(t *testing.T, changed ...*descriptorpb.FileDescriptorProto) (sources map[string]string) {
	request := &pluginpb.CodeGeneratorRequest{}
	for _, imported := range importsOf(events.File_events_events_proto, nil) {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(imported))
	}
	request.ProtoFile = append(request.ProtoFile, changed...)
	for _, file := range changed {
		request.FileToGenerate = append(request.FileToGenerate, file.GetName())
	}
	plugin, err := protogen.Options{}.New(request)
	require.NoError(t, err)
	sources = map[string]string{}
	for _, name := range request.FileToGenerate {
		source, err := gengo.GenerateFile(plugin, plugin.FilesByPath[name]).Content()
		require.NoError(t, err)
		sources[strings.TrimSuffix(name, "proto")+"pb.go"] = string(source)
	}
	return sources
}
