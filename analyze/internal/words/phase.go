package words

import (
	"hangdump/analyze/internal/job"
	"hangdump/symbolize/known"
)

// Phase gives what some members do inside their call: "waits in PMIx_Fence".
func Phase(g job.Group, p known.Phase) string {
	switch {
	case p.OnMutex && p.Function != "":
		return WhoDoes(g, "blocks", "block") + " on a mutex in " + p.Function
	case p.OnMutex:
		return WhoDoes(g, "blocks", "block") + " on a mutex"
	case p.Function != "":
		return WhoDoes(g, "waits", "wait") + " in " + p.Function
	}
	return WhoDoes(g, "waits", "wait") + " in the call itself"
}

// Oddity gives the sentence on ranks that are in another phase than their class.
func Oddity(o *job.Oddity) string {
	return "Inside " + Operation(o.Few[0]) + ", " + Phase(o.Few, o.Phase) + ", while " + Phase(o.Rest, o.Usual) + "."
}
