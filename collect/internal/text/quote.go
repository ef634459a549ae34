package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// wrappers are what Markdown, HTML and a debugger's pager put before a line.
var wrappers = []string{
	"<pre>", "<code>", `**\*`,
	"---Type <return> to continue, or q <return> to quit---",
	"--Type <RET> for more, q to quit, c to continue without paging--c",
	"--Type <RET> for more, q to quit, c to continue without paging--",
}

// unquote takes mail quoting, fences and emphasis off a line, and counts how
// deep it was quoted. The line keeps its indent.
func unquote(s string) (text string, depth int) {
	for {
		rest := skipBlanks(s)
		if rest == "" {
			return "", depth
		}
		switch rest[0] {
		case '>', '|':
			s, depth = strings.TrimPrefix(rest[1:], " "), depth+1
			continue
		case '`', '~':
			if inner, ok := cutFence(rest); ok {
				s = inner
				continue
			}
		case '<', '-', '*':
			if inner, ok := cutWrapper(rest); ok {
				s = inner
				continue
			}
		}
		break
	}
	return cutCloser(s), depth
}

// cutCloser takes a closing fence, tag or emphasis off a line that is not blank.
// Any other line keeps its last blanks, which may end a word in mid-line.
func cutCloser(s string) string {
	end := trimEnd(s)
	cut := end
	switch end[len(end)-1] {
	case '`':
		cut = strings.TrimRight(end, "`")
	case '>':
		cut = strings.TrimSuffix(strings.TrimSuffix(end, "</pre>"), "</code>")
	case '*':
		if !hasAnySuffix(end, "***", " **") {
			cut = strings.TrimSuffix(end, "**")
		}
	}
	if len(cut) == len(end) {
		return s
	}
	return cut
}

// cutFence takes off a code fence, and its language if that is all that follows.
func cutFence(s string) (rest string, ok bool) {
	if s[0] == '~' && !strings.HasPrefix(s, "~~~") {
		return s, false
	}
	rest = strings.TrimLeft(s, s[:1])
	if scan.All(trimBlanks(rest), func(c byte) bool { return scan.IsLetter(c) || c == '+' || c == '-' }) {
		return "", true
	}
	return rest, true
}

func cutWrapper(s string) (rest string, ok bool) {
	for _, wrapper := range wrappers {
		if rest, ok := strings.CutPrefix(s, wrapper); ok {
			if wrapper == `**\*` { // Markdown's rendering of three stars
				rest = "***" + rest
			}
			return rest, true
		}
	}
	if rest, ok := strings.CutPrefix(s, "**"); ok && !strings.HasPrefix(rest, "*") {
		return rest, true
	}
	return s, false
}
