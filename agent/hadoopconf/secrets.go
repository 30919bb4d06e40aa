package hadoopconf

import (
	"regexp"
	"strings"

	"github.com/bobbin-rm/bobbin/internal/hadoop/confdir"
	"github.com/bobbin-rm/bobbin/internal/settings"
)

var variable = regexp.MustCompile(`\$\{([^}$ ]+)\}`)

// dropS3Secrets keeps the node's credentials from jobs, which read with their own. The keys that a secret
// takes its value from go too, and so does an included file that holds one.
func dropS3Secrets(conf *confdir.Dir) {
	referenced := map[string]bool{}
	for dropped := true; dropped; {
		var files []string
		conf.DeleteProperties(func(p settings.Property) bool {
			isPassword := strings.HasPrefix(p.Name, settings.S3Prefix) && strings.HasSuffix(p.Name, ".password")
			if !settings.IsS3Secret(p.Name, p.Value) && !isPassword && !referenced[p.Name] {
				return false
			}
			for _, match := range variable.FindAllStringSubmatch(p.Value, -1) {
				referenced[match[1]] = true
			}
			files = append(files, p.File)
			return true
		})
		conf.Omit(files...)
		dropped = len(files) > 0
	}
}
