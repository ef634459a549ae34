package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// ddt reads the parallel stack view that Linaro DDT exports as CSV.
func ddt() format {
	return format{rules: []rule{{first: digits + `"`, starts: startsDDTRow, read: readDDTRow}}}
}

// cutDDTRow reads "72,72,  main (ocean.c:12)": processes, threads and an indented frame.
func cutDDTRow(text string) (processes int, call string, ok bool) {
	for i := range 2 {
		n, rest, isNumber := scan.CutNumber(strings.TrimPrefix(text, `"`))
		if text, ok = strings.CutPrefix(strings.TrimPrefix(rest, `"`), ","); !ok || !isNumber {
			return 0, "", false
		}
		if i == 0 {
			processes = n
		}
	}
	call = strings.Trim(text, `"`)
	name := skipBlanks(call)
	return processes, call, name != "" && (scan.IsLetter(name[0]) || strings.ContainsRune("_?(<", rune(name[0])))
}

func startsDDTRow(st *stream, l *line) bool {
	_, call, ok := cutDDTRow(l.text)
	if !ok {
		return false
	}
	// A program's own table can look the same, but has no source line at its root.
	_, line := cutLine(strings.TrimSuffix(call, ")"))
	return line > 0 && strings.HasSuffix(call, ")") || st.in.tree().grewWithin(4, l) || skipBlanks(call) == "main"
}

func readDDTRow(st *stream, l *line) {
	processes, call, _ := cutDDTRow(l.text)
	f := frame{name: strings.TrimLeft(call, " \t?")}
	if at := strings.LastIndex(f.name, " ("); at >= 0 {
		if file, line := cutLine(strings.TrimSuffix(f.name[at+2:], ")")); line > 0 {
			f.name, f.file, f.line = f.name[:at], file, line
		}
	}
	st.in.tree().grow(st.in, f, branch{indent: scan.Span(call, isBlank), count: processes}, l)
}
