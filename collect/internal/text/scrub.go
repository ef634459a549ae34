package text

import (
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"hangdump/collect/internal/scan"
)

var (
	lineEnds = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")
	})
	// What mail and web pages make of blanks and markup.
	entities = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer("\u00a0", " ", "&nbsp;", " ", "&gt;", ">", "&lt;", "<", "&quot;", `"`, "&amp;", "&")
	})
	// Forums and mailers typeset what is pasted as prose.
	punctuation = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer("“", `"`, "”", `"`, "‘", "'", "’", "'", " – ", " - ")
	})
	// Markdown's and mailers' links, which they make of host names.
	links = lazily(`\[([\w.:-]+)\]\(https?://[^ )\n]*\)| ?<https?://[^ >\n]*>`)
)

// scrub undoes the damage that does not depend on where lines begin.
func scrub(chunk string) string {
	if !utf8.ValidString(chunk) {
		chunk, _ = unicode.UTF8.NewDecoder().String(chunk) // it replaces what is not valid, and never fails
	}
	if strings.IndexByte(chunk, '\r') >= 0 {
		chunk = lineEnds().Replace(chunk)
	}
	if strings.Contains(chunk, "^[[") { // as a pager or cat -v shows an escape
		chunk = strings.ReplaceAll(chunk, "^[[", "\x1b[")
	}
	if strings.IndexByte(chunk, '\x1b') >= 0 {
		chunk = dropEscapes(chunk)
	}
	if containsAny(chunk, "\u00a0", "&gt;", "&lt;", "&nbsp;", "&quot;") {
		chunk = entities().Replace(chunk)
	}
	if strings.Contains(chunk, "\xe2\x80") { // with which each of those marks begins
		chunk = punctuation().Replace(chunk)
	}
	if containsAny(chunk, "](http", "<http") {
		chunk = links().ReplaceAllString(chunk, "$1")
	}
	return chunk
}

// dropEscapes removes a terminal's colour and cursor codes.
func dropEscapes(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for {
		text, rest, found := strings.Cut(s, "\x1b")
		out.WriteString(text)
		if !found {
			return out.String()
		}
		if strings.HasPrefix(rest, "[") || strings.HasPrefix(rest, "(") {
			rest = rest[1:]
			rest = rest[scan.Span(rest, func(c byte) bool { return c >= '0' && c <= '?' }):]
			if rest != "" && scan.IsLetter(rest[0]) {
				rest = rest[1:]
			}
		}
		s = rest
	}
}
