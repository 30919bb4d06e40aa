package s3

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/errors"
	"gopkg.in/ini.v1"

	"github.com/bobbin-rm/bobbin/internal/textfile"
)

// The variables that Amazon's tools read.
const (
	envAccessKey       = "AWS_ACCESS_KEY_ID"
	envSecretKey       = "AWS_SECRET_ACCESS_KEY"
	envSessionToken    = "AWS_SESSION_TOKEN"
	envEndpoint        = "AWS_ENDPOINT_URL"
	envProfile         = "AWS_PROFILE"
	envCredentialsFile = "AWS_SHARED_CREDENTIALS_FILE"
	envConfigFile      = "AWS_CONFIG_FILE"
)

const (
	defaultProfile = "default"
	exportHint     = `For a role or single sign-on, first run: eval "$(aws configure export-credentials --format env)"`
)

func fromEnvironment(getenv func(string) string) Credentials {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	c := Credentials{AccessKey: get(envAccessKey), SecretKey: get(envSecretKey)}
	if c != (Credentials{}) {
		c.SessionToken = get(envSessionToken)
	}
	return c
}

// fromProfile reads ~/.aws/credentials and ~/.aws/config. Only the default profile may be missing.
func fromProfile(getenv func(string) string) (access, error) {
	name := cmp.Or(getenv(envProfile), defaultProfile)
	path := awsFile(getenv, envCredentialsFile, "credentials")
	keys, err := readProfile(awsFile(getenv, envConfigFile, "config"), name)
	if err != nil {
		return access{}, err
	}
	secrets, err := readProfile(path, name)
	if err != nil {
		return access{}, err
	}
	maps.Copy(keys, secrets)
	get := func(variable string) string { return keys[strings.ToLower(variable)] }
	found := access{Credentials: fromEnvironment(get), endpoint: keys["endpoint_url"]}
	isMeant := getenv(envProfile) != "" || getenv(envCredentialsFile) != "" || len(secrets) > 0
	switch {
	case keys["role_arn"] != "":
		err := errors.Newf("the profile %.100q is a role, which Bobbin cannot assume", name)
		return found, errors.WithHint(err, exportHint)
	case isMeant && found.Credentials == Credentials{}:
		return found, errors.WithHint(errors.Newf("%s has no aws_access_key_id under [%.100s]", path, name), exportHint)
	}
	return found, found.check(path)
}

// awsFile is "" for an account with no home.
func awsFile(getenv func(string) string, variable, name string) string {
	if getenv(variable) != "" || getenv("HOME") == "" {
		return getenv(variable)
	}
	return filepath.Join(getenv("HOME"), ".aws", name)
}

// readProfile returns no keys if there is no such file or profile.
func readProfile(path, name string) (map[string]string, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	file, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, SpaceBeforeInlineComment: true}, text)
	if err != nil {
		// The parser's message quotes the line.
		return nil, errors.Newf("%s has a line that is not [PROFILE], KEY = VALUE or a comment", path)
	}
	keys := map[string]string{}
	for _, section := range file.Sections() {
		title := strings.TrimSpace(strings.TrimPrefix(section.Name(), "profile "))
		if title == name || name == defaultProfile && strings.EqualFold(title, name) {
			maps.Copy(keys, section.KeysHash())
		}
	}
	return keys, nil
}
