package words

import (
	"fmt"
	"strconv"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/progress"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// Ranks gives "rank 3", "ranks 0-2,5" or, for many, "1,920 ranks".
func Ranks(set ranges.Set) string {
	const few = 8
	if n := set.Len(); n > few {
		return Number(n) + " ranks"
	}
	return Plural(set.Len(), "rank ", "ranks ") + set.String()
}

// Who names a group, by pid or by count where it has no ranks.
func Who(g job.Group) string { return nameOf(g, g.Count()) }

func nameOf(g job.Group, n int) string {
	switch set := g.Ranks(); {
	case set.Len() == n:
		return Ranks(set)
	case n == 1 && g[0].PID != 0:
		return "process " + strconv.Itoa(g[0].PID)
	case n == 1:
		return "one process"
	default:
		return Number(n) + " processes"
	}
}

// WhoDoes is who, followed by the verb's fitting form.
func WhoDoes(g job.Group, one, many string) string {
	n := g.Count()
	return nameOf(g, n) + " " + Plural(n, one, many)
}

// WhoThere is whoDoes with the host, where the group is on one.
func WhoThere(g job.Group, one, many string) string {
	return WhoOn(g) + " " + Plural(g.Count(), one, many)
}

// WhoOn is Who with the host, where the group is on one.
func WhoOn(g job.Group) string {
	name := Who(g)
	if hosts := g.Hosts(); len(hosts) == 1 {
		name += " (" + hosts[0] + ")"
	}
	return name
}

// Party gives "rank 3 on node2", or what there is of it, or "".
func Party(p snapshot.Party) string {
	var words []string
	if !p.Ranks.IsZero() {
		words = append(words, Ranks(p.Ranks))
	} else if p.PID != 0 {
		words = append(words, fmt.Sprint("process ", p.PID))
	}
	if len(p.Hosts) > 0 {
		words = append(words, ranges.FoldHosts(p.Hosts))
	}
	return strings.Join(words, " on ")
}

// Thread gives `thread "writer" (4712)`, or what there is of it.
func Thread(t job.Thread) string {
	switch {
	case t.Name != "" && t.TID != 0:
		return fmt.Sprintf("thread %q (%d)", t.Name, t.TID)
	case t.TID != 0:
		return fmt.Sprintf("thread %d", t.TID)
	}
	return "another thread"
}

// Doubt gives "rank 1 has a timer", or the reason alone if it is about no rank.
func Doubt(d progress.Doubt) string {
	if d.Member == nil {
		return d.Reason
	}
	return Who(job.Group{d.Member}) + " " + d.Reason
}
