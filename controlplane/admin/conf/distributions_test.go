package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/bobbin-rm/bobbin/controlplane/admin/conf"
)

var xmlDeclaration = regexp.MustCompile(`^<\?xml .*\?>\n`)

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// waysToSave are what editors and other systems do to a file without changing what it says.
var waysToSave = map[string]func(text string) string{
	"Notepad":     func(text string) string { return "\uFEFF" + crlf(text) },
	"old Mac OS":  strings.NewReplacer("\n", "\r").Replace,
	"tabs":        strings.NewReplacer("\n    ", "\n\t", "\n  ", "\n\t").Replace,
	"blank lines": func(text string) string { return "\n" + strings.ReplaceAll(text, ">\n", ">  \n\n") },
	"a formatter": strings.NewReplacer("><", ">\n    <", "<value></value>", "<value/>", `"`, "'").Replace,
	"CDATA":       strings.NewReplacer("<value>", "<value><![CDATA[", "</value>", "]]></value>").Replace,
	"PowerShell": func(text string) string {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
		return wide
	},
	"Latin-1": func(text string) string {
		return "<?xml version='1.0' encoding='ISO-8859-1'?><!-- f\xfcr alle -->" + xmlDeclaration.ReplaceAllString(text, "")
	},
}

func TestADistributionsFilesAreRefusedOnlyForWhatBobbinLacks(t *testing.T) {
	for name, want := range map[string][]string{
		"ambari":   nil,
		"cloudera": nil,
		"emr":      nil,
		"dataproc": {"yarn.nodemanager.remote-app-log-dir"},
	} {
		report := conf.Check(filepath.Join("testdata", name))
		var refused []string
		for _, mistake := range report.Errors {
			refused = append(refused, mistake.Key)
		}
		assert.Equal(t, want, refused, "%s: %v", name, report.Errors)
		assert.NotContains(t, fmt.Sprint(report.Warnings), "the nearest is", name)
	}
}

func TestADistributionsFilesLoadTheSameOnceExported(t *testing.T) {
	for _, name := range []string{"ambari", "cloudera", "emr", "dataproc"} {
		values := load(t, filepath.Join("testdata", name))
		want, err := conf.Founding(values)
		require.NoError(t, err)
		requireSameFounding(t, want, exportAndApply(t, values.ClusterWide()))
	}
}

func TestACopiedDirectoryHasTheFilesThatItsKeysName(t *testing.T) {
	dir := migratedDir(t, "yarn.resourcemanager.nodes.exclude-path=/nowhere/conf/yarn.exclude")
	report := conf.Check(dir)
	require.Len(t, report.Errors, 1)
	require.Contains(t, report.Errors[0].Hint, "--conf directory")
	require.NotNil(t, report.Warnings)

	require.NoError(t, os.WriteFile(filepath.Join(dir, "yarn.exclude"), []byte("worker-1\n"), 0o600))
	report = conf.Check(dir)
	require.Empty(t, report.Errors)
	require.Equal(t, []string{"worker-1"}, report.Exclude)
	require.Contains(t, fmt.Sprint(report.Warnings), "which is no file here")
}

func foundingText(t *testing.T, dir string) string {
	t.Helper()
	founding, err := conf.Founding(load(t, dir))
	require.NoError(t, err)
	return prototext.Format(founding.Settings) + prototext.Format(founding.Queues) + prototext.Format(founding.NodeLists)
}

// The package controlplane starts a cluster from each of these directories.
func TestADistributionsFilesFoundTheSameClusterHoweverTheyAreSaved(t *testing.T) {
	for _, name := range []string{"ambari", "cloudera", "emr", "dataproc"} {
		clean := filepath.Join("testdata", name)
		want := foundingText(t, clean)
		for way, save := range waysToSave {
			t.Run(name+"/"+way, func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(clean)))
				paths, err := filepath.Glob(filepath.Join(dir, "*.xml"))
				require.NoError(t, err)
				for _, path := range paths {
					text, err := os.ReadFile(path)
					require.NoError(t, err)
					require.NoError(t, os.WriteFile(path, []byte(save(string(text))), 0o600))
				}
				require.Equal(t, want, foundingText(t, dir))
			})
		}
	}
}
