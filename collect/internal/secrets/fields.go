package secrets

import (
	"iter"
	"regexp"
	"strings"
	"sync"

	"hangdump/collect/internal/scan"
)

const (
	quotes        = "'\"`"
	delimiters    = " \t" + quotes + `,;()[]{}<>=:|\?&`
	urlDelimiters = delimiters + "/#@"
)

// A field is a run of text between delimiters: a word, a key, an option or a value.
type field struct {
	span
	text string
	// before is the field before this one, and gap the delimiters between the two.
	before, gap string

	inURL     bool // after the host
	inCommand bool // in the command line that a shell quotes
}

// shellReport matches what bash puts before the command of a process that a
// signal has ended: "job.sh: line 12:  4711 Killed   ./ocean --steps 10".
var shellReport = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`: line \d+: +\d+ [A-Z]`) })

// fields yields the fields of a line.
func fields(line string) iter.Seq[field] {
	command := len(line)
	if strings.Contains(line, ": line ") {
		if at := shellReport().FindStringIndex(line); at != nil {
			command = at[1]
		}
	}
	return func(yield func(field) bool) {
		var last field
		var url span // from the end of its host
		for at := 0; at < len(line); {
			if strings.HasPrefix(line[at:], "://") && last.text != "file" {
				host := at + len("://")
				url.end = endBefore(line, host, " \t"+quotes)
				url.start = endBefore(line[:url.end], host, "/?;")
			}
			ends := delimiters
			if at < url.end {
				ends = urlDelimiters
			}
			end := endBefore(line, at, ends)
			if end == at {
				at++
				continue
			}
			last = field{
				span: span{at, end}, text: line[at:end], before: last.text, gap: line[last.end:at],
				inURL: url.start <= at && at < url.end, inCommand: at > command,
			}
			if !yield(last) {
				return
			}
			at = end
		}
	}
}

// endBefore returns the index of the first of those bytes from start on, or the line's length.
func endBefore(line string, start int, ends string) int {
	for i := start; i < len(line); i++ {
		if c := line[i]; !scan.IsLetter(c) && !scan.IsDigit(c) && strings.IndexByte(ends, c) >= 0 {
			return i
		}
	}
	return len(line)
}

// nextSetting matches where one setting of a query or a connection string ends and the next begins.
var nextSetting = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[&;,][A-Za-z][\w.-]*=`) })

// valueEnd returns where the value that begins at start ends. A password may
// hold any mark, so only its closing quote, a blank or the next setting ends it.
func valueEnd(line string, start int) int {
	if start > 0 && strings.IndexByte(quotes, line[start-1]) >= 0 {
		return closingQuote(line, start)
	}
	value := line[start:endBefore(line, start, " \t")]
	if at := nextSetting().FindStringIndex(value); at != nil {
		value = value[:at[0]]
	}
	return start + len(strings.TrimRight(value, quotes+",;:)]}>"))
}

// closingQuote returns where the string ends whose text begins at start. In JSON
// that is itself quoted, both of its quotes have a backslash.
func closingQuote(line string, start int) int {
	quote := line[start-1 : start]
	if strings.HasSuffix(line[:start-1], `\`) {
		quote = `\` + quote
	}
	for i := start; i < len(line); i++ {
		if strings.HasPrefix(line[i:], quote) {
			return i
		}
		if line[i] == '\\' {
			i++
		}
	}
	return len(line)
}

// nameParts splits "dbPassword2" and "X-Api-Key" into their words, in lower case.
func nameParts(name string) []string {
	var parts []string
	start := 0
	for i := 0; i <= len(name); i++ {
		isEnd := i == len(name) || !scan.IsLetter(name[i])
		isHump := !isEnd && i > 0 && isLower(name[i-1]) && !isLower(name[i])
		if (isEnd || isHump) && i > start {
			parts = append(parts, strings.ToLower(name[start:i]))
		}
		if isEnd {
			start = i + 1
		} else if isHump {
			start = i
		}
	}
	return parts
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

// only reports whether text consists of those characters.
func only(text, characters string) bool { return strings.Trim(text, characters) == "" }
