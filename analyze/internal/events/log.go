// Package events reads the order of a log: what came before the job was told to end, and who is meant.
package events

import (
	"slices"

	"hangdump/collect/snapshot"
)

// A Log is some of a world's events, in order.
type Log []*snapshot.Event

// Of returns a log of all the events.
func Of(all []snapshot.Event) Log {
	l := make(Log, len(all))
	for i := range l {
		l[i] = &all[i]
	}
	return l
}

// Where returns the events for which keep is true.
func (l Log) Where(keep func(*snapshot.Event) bool) Log {
	return slices.DeleteFunc(slices.Clone(l), func(e *snapshot.Event) bool { return !keep(e) })
}

// Of returns the events of some kinds.
func (l Log) Of(kinds ...snapshot.EventKind) Log {
	return l.Where(func(e *snapshot.Event) bool { return slices.Contains(kinds, e.Kind) })
}

// First returns the first event, or nil.
func (l Log) First() *snapshot.Event {
	if len(l) == 0 {
		return nil
	}
	return l[0]
}

// Around returns the events before one, and those after it.
func (l Log) Around(e *snapshot.Event) (before, after Log) {
	i := slices.Index(l, e)
	return l[:i], l[i+1:]
}

// An ending says how far the end of the job had come, at some line of one file.
type ending struct {
	timedOut, cancelled bool
	signalled           Log // the ranks that were told to end
	fellOver            bool
	training
}

// UntilEnd returns the events that the job's being ended does not explain. The
// order of lines means something only within one file.
func (l Log) UntilEnd() Log {
	endings := map[string]*ending{}
	return l.Where(func(e *snapshot.Event) bool {
		if endings[e.File] == nil {
			endings[e.File] = &ending{}
		}
		return !endings[e.File].explains(e)
	})
}

func (n *ending) explains(e *snapshot.Event) bool {
	if n.follows(e) {
		return true
	}
	switch e.Kind {
	case snapshot.TimeLimit, snapshot.Watchdog:
		n.timedOut = true
		return true
	case snapshot.Cancelled:
		n.cancelled = true
		return true
	case snapshot.Terminated, snapshot.TaskFailed:
		n.signalled = append(n.signalled, e)
		return true
	case snapshot.OutOfMemory, snapshot.NodeFailure: // Slurm tells of these last
		return n.timedOut
	}
	if n.timedOut || n.cancelled {
		return true
	}
	if len(n.signalled) == 0 {
		return false
	}
	// A launcher ends the others first, and then says which rank made it do so.
	switch {
	case e.Kind == snapshot.RankDied && e.Signal != "SIGKILL":
		return n.fellOver
	case e.Kind == snapshot.RankDied:
		return e.About.Ranks.Len() != 1 || len(n.signalled.Of(snapshot.TaskFailed)) > 0 // then Slurm has killed it
	case e.Kind == snapshot.RankExited:
		return slices.ContainsFunc(n.signalled, func(told *snapshot.Event) bool {
			return told.About.Ranks.IsZero() || !told.About.Ranks.Intersect(e.About.Ranks).IsZero()
		})
	}
	n.fellOver = n.fellOver || e.Kind == snapshot.Fault
	return true
}

// Fact returns the value of one of an event's facts, or "".
func Fact(e *snapshot.Event, name snapshot.FactName) string { return snapshot.Lookup(e.Facts, name) }
