package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
)

// joinFrame mends a numbered frame that gdb, a mailer or a terminal has wrapped.
func joinFrame(st *stream, held, next *line) joint {
	text, rest := held.text, next.text
	if hasLocation(text) {
		return joinTail(st, held, next)
	}
	if strings.HasPrefix(rest, "at ") && isWholeCall(rest) {
		return apart
	}
	if isLocal(rest) && !strings.HasSuffix(text, ",") && closed(text) || strings.Trim(rest, ". ") == "" {
		return apart
	}
	f := parseFrame(text)
	last := text[strings.LastIndexByte(text, ' ')+1:]
	first, _ := cutField(rest)
	switch {
	case f.signal, f.addressLast:
		return apart
	case f.bare && st.inEuStack():
		return joinEuStack(st, held, next)
	case f.bare && f.name == "": // in or after the address
		if first == "in" {
			return spaced
		}
		return joinIf(scan.All(first, isHex) && len(last)+len(first) <= 18 || last == "0" && first[0] == 'x', tight)
	case f.bare:
		return joinIf(f.name == "i" && first == "n", tight)
	case f.file != "" || f.module != "": // in the path
		return joinIf(!hasBlank(rest) && (strings.HasSuffix(text, "/") || strings.ContainsAny(rest, "./:") || st.in.fills(held.width()) || strings.HasSuffix(text, ":")), tight)
	case last == "at" || last == "from" || last == "in" && f.name == "":
		return joinIf(last == "in" || !hasBlank(rest) || strings.Contains(rest, " (discr"), spaced)
	case f.arguments == "":
		return joinName(st, held, next)
	case !closed(f.arguments):
		return joinIf(strings.ContainsAny(rest, "=)(,\"") || !hasBlank(rest), joinWords(held, next))
	case first == "at" || first == "from":
		return joinIf(len(strings.Fields(rest)) <= 2, spaced)
	case last+first == "at" || last+first == "from":
		return tight
	}
	// gdb's own "()" follows a C++ signature.
	return joinIf(hasAnyPrefix(rest, "()", "const ()"), spaced)
}

// resumesFrame reports whether the debugger itself may have wrapped a frame. Then its rest has a label too.
func resumesFrame(st *stream, held *line) bool {
	return held.text[0] == '#' && (!hasLocation(held.text) || st.inEuStack())
}

func joinIf(condition bool, how joint) joint {
	if condition {
		return how
	}
	return apart
}

// joinName joins the parts of a function's name, and its arguments to it.
func joinName(st *stream, held, next *line) joint {
	if strings.HasPrefix(next.text, "at ") || next.text == "at" {
		// gfortran's locations can part from their frames, so it places them itself.
		return joinIf(held.ranks != "" || next.unlabelled() && !held.unlabelled(), spaced)
	}
	if next.text[0] == '(' && (strings.HasPrefix(next.text, "()") || strings.Contains(next.text, "=")) {
		return spaced
	}
	if !closed(held.text) || strings.Contains(next.text, " (") && (strings.Contains(next.text, "=") || strings.Contains(next.text, "()")) ||
		!hasBlank(next.text) && st.in.fills(held.width()) {
		return joinWords(held, next)
	}
	return apart
}

var keywordsOfC = []string{"void", "bool", "int", "long", "double", "auto", "const", "unsigned", "anonymous", "operator"}

// joinWords tells a break between words from one inside a word.
func joinWords(held, next *line) joint {
	last := held.text[strings.LastIndexAny(held.text, " (<")+1:]
	first, _ := cutField(next.text)
	if held.endsInBlank() || next.indent > 0 || hasAnySuffix(held.text, ",", ")", ">", "*", "&") && next.text[0] != ':' || first == "const" ||
		slices.Contains(keywordsOfC, last) {
		return spaced
	}
	return tight
}

// joinTail joins the last digits of a location, which only a terminal breaks off.
func joinTail(st *stream, held, next *line) joint {
	isTail := scan.All(next.text, func(c byte) bool { return scan.IsDigit(c) || c == '.' }) && strings.Trim(next.text, ".") != ""
	if strings.HasSuffix(held.text, "/") || !strings.HasSuffix(held.text, ".so") && !scan.IsDigit(held.text[len(held.text)-1]) {
		isTail = isTail || !hasBlank(next.text) && strings.Contains(next.text, ".so")
	}
	return joinIf(isTail && next.unlabelled() && next.indent == 0 && !next.gapped && st.in.fills(held.width()), tight)
}

// closed reports whether each parenthesis outside a string has been closed.
func closed(text string) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '\'' && i+2 < len(text) && text[i+2] == '\'':
			i += 2
		case c == '"':
			quoted = !quoted
		case !quoted && c == '(':
			depth++
		case !quoted && c == ')':
			depth--
		}
	}
	return depth <= 0
}
