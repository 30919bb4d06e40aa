package job

import (
	"maps"
	"strings"

	"github.com/bobbin-rm/bobbin/protocol"
)

// taskEnv returns a copy of the job's variables, with those that ask for its image.
func (j Job) taskEnv() map[string][]byte {
	env := make(map[string][]byte, len(j.Env)+1)
	maps.Copy(env, j.Env)
	switch {
	case j.Image == "":
	case strings.EqualFold(string(env[protocol.EnvRuntime]), "runc"):
		env[protocol.EnvRuncImage] = []byte(j.Image)
	default:
		env[protocol.EnvRuntime], env[protocol.EnvDockerImage] = []byte("docker"), []byte(j.Image)
	}
	return env
}
