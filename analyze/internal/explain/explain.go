// Package explain adds evidence and advice to a verdict. Its notes get the verdict
// by value, so they can change nothing of it but its text.
package explain

import (
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
)

// A scene lends the notes their shared questions.
type scene struct{ *verdict.Scene }

// notes are added in this order, whatever the verdict's kind.
var notes = []func(scene, verdict.Verdict, *words.Text){
	noteHeadless,
	noteHangWarning,
	noteLog,
	noteRoute,
	notePending,
	noteInterface,
	noteHcoll,
	noteMessages,
	notePhase,
	notePrograms,
	noteTeam,
	notePackage,
	noteTraining,
	noteInside,
	noteWindow,
	noteHeldLock,
	noteRecorderOff,
	noteSetup,
	noteNetwork,
	noteInstallations,
	noteParting,
	noteHost,
	noteHandler,
	noteLastError,
	noteOwnError,
	noteLastLines,
	noteValues,
	noteDoubt,
	compareLooks,
	noteTests,
}

// Text returns a verdict's text with all notes.
func Text(s *verdict.Scene, v verdict.Verdict) words.Text {
	text := v.Text
	for _, note := range notes {
		note(scene{s}, v, &text)
	}
	return text
}
