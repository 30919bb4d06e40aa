package settings

import (
	"fmt"
	"log/slog"
	"regexp"

	"github.com/cockroachdb/errors"
)

// Finding is a mistake in the configuration, or what may be one.
type Finding struct {
	// Origin is file:line or --set. It and Key are empty if there is none to name.
	Origin  string `json:"origin"`
	Key     string `json:"key"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

func (f Finding) Error() string {
	if f.Origin == "" {
		return f.Message
	}
	return f.Origin + ": " + f.Message
}

// ErrorHint is where errors.GetAllHints looks.
func (f Finding) ErrorHint() string { return f.Hint }

// At makes a finding about a place in a file.
func At(origin, format string, args ...any) Finding {
	return Finding{Origin: origin, Message: fmt.Sprintf(format, args...)}
}

// About makes a finding about a key, at the place where it is set. The message follows the key's name.
func (v *Values) About(key, format string, args ...any) Finding {
	var origin string
	if _, set := v.Lookup(key); set {
		// A template's key is looked up under another name than it was written with.
		origin, key = v.Origin(key), v.properties[key].name
	}
	return Finding{Origin: origin, Key: key, Message: fmt.Sprintf("%.300s", key) + fmt.Sprintf(format, args...)}
}

// FindingOf turns any error into a finding.
func FindingOf(err error) (finding Finding) {
	if errors.As(err, &finding) {
		return finding
	}
	return Finding{Message: err.Error(), Hint: errors.FlattenHints(err)}
}

// FirstError returns nil, or the first of the errors with a hint at the others.
func FirstError[E error](all []E) error {
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return errors.WithHintf(all[0], "That is one of %d mistakes; `bobbin config check` lists them all.", len(all))
}

// Lines writes warnings for a log or a reply, which takes only so many.
func Lines(warnings []Finding) (lines []string) {
	for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
		lines = append(lines, warning.Error())
	}
	if left := len(warnings) - len(lines); left > 0 {
		lines = append(lines, fmt.Sprintf("`bobbin config check` lists %d more warnings", left))
	}
	return lines
}

// LogWarnings writes those lines to a log.
func LogWarnings(logger *slog.Logger, warnings []Finding) {
	for _, line := range Lines(warnings) {
		logger.Warn(line)
	}
}

// hidden stands for a value that must not be printed.
const hidden = "(hidden)"

const secretWords = `passw|pwd|secret|token|credential|(?:access|account|api|private)[._-]?key`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords)
	// secretText finds one inside a value, as in DB_PASSWORD=x, --token,x or a URL with a login.
	secretText = regexp.MustCompile(`(?i)(?:` + secretWords + `|_key)[\w.-]*\s*=` +
		`|-(?:` + secretWords + `)[\w-]*[\s,]|://[^/\s]*@`)
)

// shown returns a key's value as it may be printed.
func (v *Values) shown(name string) string {
	p := v.properties[name]
	if p.secret || secretName.MatchString(name) || secretText.MatchString(p.text) || IsS3Secret(name, p.text) {
		return hidden
	}
	return p.text
}

// BadValue is nil if the parser had no complaint. A complaint may quote the value, so it is hidden with it.
func (v *Values) BadValue(name string, complaint error) error {
	switch {
	case complaint == nil:
		return nil
	case v.shown(name) == hidden:
		return v.About(name, " has a bad value, which is not shown as it may hold a secret")
	}
	return v.About(name, " is %.100q: %v", v.shown(name), complaint)
}
