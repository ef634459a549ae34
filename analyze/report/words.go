package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"hangdump/analyze"
	"hangdump/collect/ranges"
)

// number writes a count with its thousands set apart. Ranks are names, and are not.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// count writes "1 rank" or "1,920 ranks".
func count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return number(n) + " " + noun
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// after returns prefix and text, or nothing if there is no text.
func after(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// namedRanks writes "rank 2" or "ranks 0-3", and nothing for no ranks.
func namedRanks(set ranges.Set, room int) string {
	if set.Len() == 1 {
		return "rank " + set.String()
	}
	return after("ranks ", shortRanks(set, room))
}

// who names ranks with their world and hosts: "rank 2 of world 7.1 on node2".
func who(set ranges.Set, world, hosts string, room int) string {
	ranks := join(" of ", namedRanks(set, room), after("world ", shorten(world, room)))
	return join(" on ", ranks, shorten(hosts, room))
}

// membersOf names processes by rank, or else by pid.
func membersOf(set ranges.Set, pids []int, room int) string {
	switch {
	case !set.IsZero():
		return shortRanks(set, room)
	case len(pids) > 0:
		return "pid " + shortRanks(ranges.Of(pids...), room-len("pid "))
	}
	return "-"
}

// unit is what the report's processes are called.
func unit(r *analyze.Report) string {
	ranked := 0
	for _, class := range r.Classes {
		ranked += class.Ranks.Len()
	}
	if ranked < r.Processes && len(r.Groups) == 0 { // a rank that has left only a dump of its recorder is in no class
		return "process"
	}
	return "rank"
}

// scope says what was looked at, and for how long.
func scope(r *analyze.Report) string {
	seen := "No stacks"
	if r.Processes > 0 {
		seen = count(r.Processes, unit(r))
		if r.Nodes > 0 {
			seen += " on " + count(r.Nodes, "node")
		}
	}
	switch {
	case r.Samples > 1:
		seen += fmt.Sprintf(", %s in %.1f s", count(r.Samples, "sample"), r.Seconds)
	case r.Processes > 0:
		seen += ", seen at one instant"
	}
	return seen
}

func missingText(m analyze.Missing, room int) string {
	return join(": ", who(m.Ranks, m.World, m.Hosts, room), m.Reason)
}

// waitText writes a wait as "MPI_Send to rank 2, tag 1, on MPI_COMM_WORLD".
func waitText(w analyze.Wait, room int) string {
	value := func(name string, n *int) string {
		if n == nil {
			return ""
		}
		return name + strconv.Itoa(*n)
	}
	peer, tag := value("rank ", w.Peer), value("tag ", w.Tag)
	if w.PeerOffset != nil {
		peer = fmt.Sprintf("own rank %+d", *w.PeerOffset)
	}
	if w.AnySource {
		peer = "any rank"
	}
	if w.AnyTag {
		tag = "any tag"
	}
	way := cmp.Or(map[string]string{"send": "to ", "receive": "from ", "probe": "from "}[w.Direction], "with ")
	comm := w.Comm
	if !w.Members.IsZero() {
		comm = cmp.Or(comm, "a communicator") + " of " + namedRanks(w.Members, room)
	}
	size := ""
	if w.Bytes != nil {
		size = count(*w.Bytes, "byte")
	}
	return join(", ", join(" ", w.Call, after(way, peer)), tag, value("root ", w.Root), value("count ", w.Count),
		after("type ", w.DataType), size, after("on ", comm), value("non-blocking collective number ", w.Sequence),
		after("begun by ", originText(w.BegunBy)), after("awaits ", namedRanks(w.Awaited, room)), after("with the group of ", namedRanks(w.Group, room)))
}

func originText(origins []analyze.Origin) string {
	var calls []string
	for _, o := range origins {
		if o.Line > 0 {
			o.Call += fmt.Sprintf(" at %s:%d", o.File, o.Line)
		}
		calls = append(calls, o.Call)
	}
	return strings.Join(calls, " or ")
}
