package verdict

import (
	"slices"

	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// remedy says how to break a cycle, in terms of the calls that are on it.
func remedy(steps []waitfor.Step) string {
	some := func(is func(*snapshot.Wait) bool) bool {
		return slices.ContainsFunc(steps, func(step waitfor.Step) bool { return is(step.Wait) })
	}
	all := func(is func(*snapshot.Wait) bool) bool { return !some(func(w *snapshot.Wait) bool { return !is(w) }) }
	going := func(d snapshot.Direction) func(*snapshot.Wait) bool {
		return func(w *snapshot.Wait) bool { return w.Direction == d }
	}
	ofKind := func(kind known.Kind) func(*snapshot.Wait) bool {
		return func(w *snapshot.Wait) bool { return known.KindOf(w.Call) == kind }
	}
	isRequest := func(w *snapshot.Wait) bool {
		return (ofKind(known.Wait)(w) || ofKind(known.Poll)(w)) && w.Direction != snapshot.Probe
	}
	inTorch := known.Named(steps[0].Wait.Call).Library == snapshot.C10d
	switch {
	case inTorch && len(steps) > 1 && all(going(snapshot.Collective)):
		return "Call the collectives of these groups in the same order on every rank"
	case inTorch && len(steps) > 1 && !some(going(snapshot.Collective)):
		return "Every rank waits before its peer gets to the matching call: let one go first, or begin both with batch_isend_irecv"
	case some(going(snapshot.Window)):
		return "End each epoch on a window, with its unlock or its counterpart, before the rank waits for others"
	case len(steps) == 1:
		return "No other rank can answer this call; check its peer, and that the other side is ever posted"
	case all(going(snapshot.Collective)):
		return "Call the collectives of these communicators in the same order on every rank"
	case some(going(snapshot.Collective)) && some(isRequest):
		return "Give the messages and the collective the same order on every rank, or wait for the request only after both are begun"
	case some(going(snapshot.Collective)):
		return "Finish the point-to-point exchange on both sides before the collective, or make it non-blocking"
	case some(ofKind(known.SendReceive)):
		return "The calls do not pair up: see that each rank's destination names that rank as its source, with the same tag"
	case some(isRequest) && all(going(snapshot.Send)):
		return "Every rank waits for its send, and no receive takes it: post the matching receives before that wait"
	case some(isRequest) && all(waitfor.Receives):
		return "Every rank waits for its receive, and no send answers it: begin the matching sends before that wait"
	case some(isRequest):
		return "Some wait for a request whose other side is not posted: begin all sends and receives before waiting for any"
	case all(going(snapshot.Send)) && some(func(w *snapshot.Wait) bool { return w.Call == "MPI_Ssend" }):
		return "Every rank sends before it receives, and MPI_Ssend waits for the receive: use MPI_Sendrecv, or post MPI_Irecv first"
	case all(going(snapshot.Send)):
		return "Every rank sends before it receives, which works only while messages are small enough to be buffered: use MPI_Sendrecv, or post MPI_Irecv first"
	case all(waitfor.Receives) && some(going(snapshot.Probe)):
		return "Every rank waits for a message before it sends: send before probing, with MPI_Isend if the message is large"
	case all(waitfor.Receives):
		return "Every rank receives before it sends: let one send first, or use MPI_Sendrecv or MPI_Irecv"
	}
	return "The sends and receives are in an order that cannot match: post the receives first with MPI_Irecv"
}
