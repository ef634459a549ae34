package words

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Operation names what a member waits in, whether or not the call is known.
func Operation(m *job.Member) string {
	op := m.Operation()
	return cmp.Or(op.Name, string(op.Library), "communication")
}

// Wait gives "MPI_Send(to rank 2, tag 1)", with whatever was read.
func Wait(w *snapshot.Wait) string {
	var parts []string
	if peer := Peer(w); peer != "" {
		if kind := known.KindOf(w.Call); kind == known.Wait || kind == known.SendReceive || kind == known.Poll && w.Direction != snapshot.Probe {
			if w.Direction == snapshot.Send {
				peer = "send " + peer
			} else {
				peer = "receive " + peer
			}
		}
		parts = append(parts, peer)
	}
	if tag := Tag(w); tag != "" {
		parts = append(parts, tag)
	}
	if root, ok := w.Root.Exact(); ok {
		parts = append(parts, "root "+strconv.Itoa(root))
	}
	if w.Comm != nil && !waitfor.IsWorld(w.Comm) {
		parts = append(parts, "on "+CommName(w.Comm))
	}
	if origin := Origin(w); origin != "" {
		parts = append(parts, "begun by "+origin)
	}
	if len(parts) == 0 {
		return w.Call
	}
	return w.Call + "(" + strings.Join(parts, ", ") + ")"
}

// Peer gives "to rank 2" or "from any rank", or "".
func Peer(w *snapshot.Wait) string {
	peer, exact := w.Peer.Exact()
	switch {
	case w.Peer.Known() && !exact:
		return "from any rank"
	case !exact:
		return ""
	case w.Direction == snapshot.Window:
		return "target " + strconv.Itoa(peer)
	case w.Direction == snapshot.Send:
		return "to rank " + strconv.Itoa(peer)
	}
	return "from rank " + strconv.Itoa(peer)
}

// Tag gives "tag 1" or "any tag", or "".
func Tag(w *snapshot.Wait) string {
	if tag, exact := w.Tag.Exact(); exact {
		return "tag " + strconv.Itoa(tag)
	} else if w.Tag.Known() {
		return "any tag"
	}
	return ""
}

// CommName returns a communicator's name, or one made from its context id.
func CommName(c *snapshot.Comm) string {
	switch {
	case c == nil:
		return ""
	case c.Name != "":
		return c.Name
	case c.Context.Known():
		return fmt.Sprintf("communicator %d", c.Context.Value)
	}
	return "another communicator"
}

// CommKind gives what the member's library calls a communicator.
func CommKind(m *job.Member) string {
	if m.InTorch() {
		return "group"
	}
	return "communicator"
}

// Comm is CommName with the members of any but the world.
func Comm(c *snapshot.Comm) string {
	if waitfor.IsWorld(c) || c.Members.IsZero() {
		return CommName(c)
	}
	return CommName(c) + " (" + Ranks(c.Members) + ")"
}

// Doing gives the group's operation where all have the same, and else its call.
func Doing(g job.Group) string {
	first := waitfor.First(g[0])
	if first == nil {
		return Operation(g[0])
	}
	shared, alike := *first, true
	for _, m := range g[1:] {
		w := waitfor.First(m)
		if w == nil {
			return Operation(g[0])
		}
		alike = alike && w.Peer == first.Peer && w.Tag == first.Tag && w.Root == first.Root && w.Comm == first.Comm
		if !sameOrigin(w, first) {
			shared.Detail = nil
		}
		if !alike && shared.Details().Origins == nil {
			return Operation(g[0])
		}
	}
	if !alike {
		shared = snapshot.Wait{Call: first.Call, Detail: shared.Detail}
	}
	return Wait(&shared)
}

// Activity says what a group outside MPI does: "computes in solve (a.c:3)".
func Activity(g job.Group) string {
	return ThreadActivity(g[0].Thread, g.Count())
}

// ThreadActivity is Activity for one thread, which stands for n.
func ThreadActivity(t job.Thread, n int) string {
	verb := Plural(n, "is", "are")
	switch {
	case t.State == job.OnGPU:
		verb = Plural(n, "waits on the GPU", "wait on the GPU")
	case t.AtBarrier():
		verb = Plural(n, "waits", "wait")
	case t.State == job.Running:
		verb = Plural(n, "computes", "compute")
	case t.State == job.Sleeping:
		verb = Plural(n, "sleeps", "sleep")
	case t.State == job.IO:
		verb = Plural(n, "waits for I/O", "wait for I/O")
	}
	where := Inside(t.Path)
	if entry := t.Path.Entry(); entry != nil && entry.Function != "" && (t.State != job.Running || t.Path.Within != known.Application) {
		if where != "" {
			where = ", called" + where
		}
		where = " in " + entry.Function + where
	}
	if where == "" && t.State == job.Unknown {
		where = " in code that has no name"
	}
	return verb + where
}
