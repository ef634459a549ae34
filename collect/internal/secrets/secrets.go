// Package secrets masks credentials in text that a snapshot will hold.
//
// Three things are masked: the login in a URL, whatever follows a word for a
// credential (named.go), and any value that looks random (opaque.go). Numbers,
// paths, addresses, host names, identifiers and plain words stay.
package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const mask = "***"

// A span is the bytes of a line from start up to end.
type span struct{ start, end int }

// Quote returns a line as a snapshot holds it: masked, without padding, and cut
// after limit bytes. The result shares no memory with the line.
func Quote(line string, limit int) string {
	line = Mask(strings.Join(strings.Fields(line), " "))
	if len(line) > limit {
		return strings.ToValidUTF8(line[:limit], "") + "…"
	}
	return strings.Clone(line)
}

// Mask returns the line with *** in place of each secret. Cut a line only after
// masking it, as Quote does, since the cut may take away what marks a secret.
func Mask(line string) string {
	hidden := logins(line)
	for f := range fields(line) {
		if value, ok := namedSecret(line, f); ok {
			hidden = append(hidden, value)
		}
		if value, ok := opaqueValue(line, f); ok {
			hidden = append(hidden, value)
		}
	}
	if len(hidden) == 0 {
		return line
	}

	slices.SortFunc(hidden, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	done := 0
	for i, s := range hidden {
		if i == 0 || s.start > done {
			masked.WriteString(line[done:s.start] + mask)
		}
		done = max(done, s.end)
	}
	return masked.String() + line[done:]
}

// loginForms each have one group, which is the secret.
var loginForms = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`://([^\s/@:]*(?::[^\s@]*)?(?:@[^\s@?]*)*)@`,                          // https://alice:p@ss/word@host
		`://[\w.-]+:(\d*[^\s\d/?#,;:.'")\]>][^\s'"]*)`,                        // the same, cut short: a port would be a number
		`(?:^|[\s'"=(])[A-Za-z][\w.-]*:([^\s:/@][^\s:]*)@[A-Za-z\d]`,          // alice:password@host
		`(?:^|[\s'"])(?:-[uU]|--(?:proxy-)?user)[\s'",=]*[\w.@-]+:([^\s'"]+)`, // curl -u alice:password
		`PRIVATE KEY-----(.+)`,
	}, "|"))
})

// logins finds the secrets that the syntax around them gives away.
func logins(line string) (found []span) {
	signs := []string{"@", "://", "-u", "-U", "-----"}
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) }) {
		return nil // the expression is slow
	}
	for _, match := range loginForms().FindAllStringSubmatchIndex(line, -1) {
		for i := 2; i < len(match); i += 2 {
			if match[i] >= 0 {
				found = append(found, span{match[i], match[i+1]})
			}
		}
	}
	return found
}
