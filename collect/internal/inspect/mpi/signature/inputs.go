package signature

import (
	"strings"

	"hangdump/symbolize/known"
)

// Inputs returns a bit for each argument of a call that is known to be only read.
func Inputs(call string) (bits uint16) {
	if call == "MPI_Start" {
		return 1 // the handle stays
	}
	call = known.Blocking(call)
	s, _ := Of(call)
	for i, word := range s.parameters {
		if word != "-" && word[0] != '*' && word != string(ReceiveBuffer) && word != string(Requests) {
			bits |= 1 << i
		}
	}
	sendsFirst := known.KindOf(call).IsCollective() && call != "MPI_Bcast"
	if sendsFirst && !known.TraitsOf(call).Has(known.NoData|known.OnFile|known.OnWindow) {
		bits |= 1
	}
	return bits
}

// Communicates reports whether a call is one side of a message or a part in a collective.
func Communicates(call string) bool {
	switch known.KindOf(known.Blocking(call)) {
	case known.Send, known.Receive, known.SendReceive, known.Collective:
		return !strings.HasSuffix(call, "_free")
	}
	return false
}
