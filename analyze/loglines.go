package analyze

import "hangdump/collect/snapshot"

// logLines returns the lines that a snapshot quotes, so that its owner can see them before sending it on.
func logLines(s *snapshot.Snapshot) []LogLine {
	var lines []LogLine
	seen := map[LogLine]bool{} // several readers and nodes may quote one line
	for i := range s.Events {
		e := &s.Events[i]
		line := LogLine{File: e.File, Number: e.Line, Text: e.Text}
		if e.Kind != snapshot.LogSkipped && e.Text != "" && !seen[line] {
			seen[line] = true
			lines = append(lines, line)
		}
	}
	return lines
}
