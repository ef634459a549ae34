package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

const anonymousNamespace = "(anonymous namespace)"

// skipOperator returns the length of "operator<<" or "operator()" at s[i:], whose
// signs are no brackets, or 0.
func skipOperator(s string, i int) int {
	rest, ok := strings.CutPrefix(s[i:], "operator")
	if !ok || i > 0 && scan.IsWord(s[i-1]) {
		return 0
	}
	if strings.HasPrefix(rest, "()") {
		return len("operator()")
	}
	return len("operator") + scan.Span(rest, func(c byte) bool { return strings.IndexByte("<>=-+*/!&|^%~[]", c) >= 0 })
}

// findOutside returns where literal first stands outside all brackets of a C++
// name, or -1.
func findOutside(s, literal string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		if depth == 0 && s[i] == literal[0] && strings.HasPrefix(s[i:], literal) && !strings.HasPrefix(s[i+1:], anonymousNamespace) {
			return i
		}
		switch s[i] {
		case 'o':
			i += max(0, skipOperator(s, i)-1)
		case '(', '<', '{':
			depth++
		case ')', '>', '}':
			depth = max(0, depth-1)
		}
	}
	return -1
}

// shortName gives a name that a debugger has demangled the form that Demangle
// gives a symbol: no return type, parameters, template arguments or version.
func shortName(name string) string {
	if at := strings.Index(name, "_at_"); at > 0 && strings.Contains(name[at:], "GLIBC") {
		return name[:at] // a mail archive's spelling of "@@"
	}
	if !strings.ContainsAny(name, "<( [") {
		return name
	}
	var out []byte
	depth := 0
	for i := 0; i < len(name); i++ {
		c, n := name[i], skipOperator(name, i)
		if strings.HasPrefix(name[i:], anonymousNamespace) {
			n = len(anonymousNamespace)
		}
		switch {
		case n > 0:
			if depth == 0 {
				out = append(out, name[i:i+n]...)
			}
			i += n - 1
		case c == '<' || c == '(' || c == '[':
			depth++
		case c == '>' || c == ')' || c == ']':
			depth = max(0, depth-1)
		case depth == 0:
			out = append(out, c)
		}
	}
	short := strings.ReplaceAll(string(out), " const::", "::")
	short = trimBlanks(strings.TrimSuffix(trimBlanks(strings.TrimRight(short, " &")), " const"))
	// What stands before the last blank is a return type, but for "operator new".
	head, _, _ := strings.Cut(strings.ReplaceAll(short, anonymousNamespace, strings.Repeat("_", len(anonymousNamespace))), "operator ")
	if short = short[strings.LastIndexByte(head, ' ')+1:]; short == "" {
		return name
	}
	return short
}
