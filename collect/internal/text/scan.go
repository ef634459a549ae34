package text

import (
	"regexp"
	"strings"
	"sync"

	"hangdump/collect/internal/scan"
)

// Most lines are rejected or read by these few scanners and those of the package scan.

func isHex(c byte) bool    { return scan.IsDigit(c) || (c|0x20)-'a' < 6 }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isHostly(c byte) bool { return scan.IsWord(c) || c == '-' || c == '.' }

func skipBlanks(s string) string { return s[scan.Span(s, isBlank):] }

func trimBlanks(s string) string { return trimEnd(skipBlanks(s)) }

func trimEnd(s string) string {
	for s != "" && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

// numberAfter takes a literal and the number after it off the front of s.
func numberAfter(s, literal string) (n int, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(s, literal); !ok {
		return 0, s, false
	}
	return scan.CutNumber(rest)
}

// hexDigits has a bit for each of them. Testing ranges would branch at random.
var hexDigits = [4]uint64{0x3ff << '0', 0x3f<<('A'-64) | 0x3f<<('a'-64)}

// cutHex takes hexadecimal digits off the front of s.
func cutHex(s string) (n uint64, rest string) {
	i := 0
	for ; i < len(s) && hexDigits[s[i]>>6]>>(s[i]&63)&1 != 0; i++ {
		n = n<<4 | uint64(s[i]&0xf+9*(s[i]>>6))
	}
	return n, s[i:]
}

// cutAddress takes "0x1f" off the front of s.
func cutAddress(s string) (address uint64, rest string, ok bool) {
	if !strings.HasPrefix(s, "0x") {
		return 0, s, false
	}
	address, rest = cutHex(s[2:])
	return address, rest, true
}

// cutField takes the first run of non-blanks off s.
func cutField(s string) (field, rest string) {
	n := scan.Span(s, func(c byte) bool { return !isBlank(c) })
	return s[:n], skipBlanks(s[n:])
}

// cutLine parts "file:12" or "file:12:5". Without a number, line is 0.
func cutLine(location string) (file string, line int) {
	for range 2 {
		colon := strings.LastIndexByte(location, ':')
		if colon < 0 || !scan.All(location[colon+1:], scan.IsDigit) {
			break
		}
		location, line = location[:colon], scan.Atoi(location[colon+1:])
	}
	if location == "" || location[0] == '?' {
		return "", 0
	}
	return location, line
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

func hasAnySuffix(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(s, suffix) {
			return true
		}
	}
	return false
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

func hasBlank(s string) bool {
	return strings.IndexByte(s, ' ') >= 0 || strings.IndexByte(s, '\t') >= 0
}

// squeeze returns s without blanks, which is the same however s was wrapped.
func squeeze(s string) string {
	out := make([]byte, 0, len(s))
	for i := range len(s) {
		if !isBlank(s[i]) {
			out = append(out, s[i])
		}
	}
	return string(out)
}

// lazily compiles an expression on first use, so that agents do not pay for it.
func lazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func moveFirst[T any](list []T, i int) {
	if i > 0 {
		item := list[i]
		copy(list[1:], list[:i])
		list[0] = item
	}
}
