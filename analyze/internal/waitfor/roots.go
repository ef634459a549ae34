package waitfor

import (
	"slices"

	"hangdump/analyze/internal/job"
)

// Roots are where the waits of a training job end, by its recorded calls. The
// waits are followed from group to group, in time linear in the groups' members.
type Roots struct {
	// Absent have not begun a call that others wait for, and wait for no recorded call themselves.
	Absent job.Group
	// Stalled are awaited, and their GPUs stand at a call that other members have completed.
	Stalled job.Group
	// Alone are awaited, and stand at a call in a group in which no other rank has shown itself.
	Alone job.Group
	// Cycles are sets of ranks that wait only for one another.
	Cycles []job.Group

	// At has the calls that each member stands at, and Holds those that need it.
	At, Holds map[*job.Member][]*job.Meeting
	// Victims wait for some other rank.
	Victims job.Group
}

func blockersOf(meeting *job.Meeting) job.Group { return slices.Concat(meeting.Absent, meeting.Queued) }

func isBlocked(meeting *job.Meeting) bool { return len(meeting.Absent)+len(meeting.Queued) > 0 }

// waits reports whether a member that stands at a call cannot go on. One that computes or sleeps beside it can.
func waits(m *job.Member, meeting *job.Meeting) bool { return m.MayWait() || meeting.Group.Counted }

// RootsOf follows a world's meetings.
func RootsOf(w *job.World) *Roots {
	r := &Roots{At: map[*job.Member][]*job.Meeting{}, Holds: map[*job.Member][]*job.Meeting{}}
	absent := map[*job.Member]bool{}
	for _, meeting := range w.Meetings {
		for _, m := range meeting.Waiting {
			r.At[m] = append(r.At[m], meeting)
		}
		if !meeting.Waiting.Any(func(m *job.Member) bool { return waits(m, meeting) }) {
			continue
		}
		for i, m := range blockersOf(meeting) {
			r.Holds[m], absent[m] = append(r.Holds[m], meeting), absent[m] || i < len(meeting.Absent)
		}
	}
	var ends job.Group
	for _, m := range w.Members {
		at := r.At[m]
		waiting := len(at) > 0 && waits(m, at[0])
		if waiting && slices.ContainsFunc(at, isBlocked) {
			r.Victims = append(r.Victims, m)
			continue
		}
		if len(r.Holds[m]) == 0 {
			continue
		}
		switch ends = append(ends, m); {
		case m.Moved:
		case len(at) > 0 && at[0].Completed && !isBlocked(at[0]) && at[0].Group.Unread.IsZero():
			r.Stalled = append(r.Stalled, m)
		case waiting && at[0].Group.IsAlone():
			r.Alone = append(r.Alone, m)
		case !waiting && absent[m]:
			r.Absent = append(r.Absent, m)
		}
	}
	r.Cycles = r.components(r.onCycles(r.unreleased(ends)))
	return r
}

// unreleased returns the victims whose waits lead to none of the ends.
func (r *Roots) unreleased(ends job.Group) job.Group {
	reached, seen := map[*job.Member]bool{}, map[*job.Meeting]bool{}
	for queue := ends; len(queue) > 0; queue = queue[1:] {
		for _, meeting := range r.Holds[queue[0]] {
			if seen[meeting] {
				continue
			}
			seen[meeting] = true
			for _, m := range meeting.Waiting {
				if !reached[m] {
					reached[m], queue = true, append(queue, m)
				}
			}
		}
	}
	return r.Victims.Where(func(m *job.Member) bool { return !reached[m] })
}

// onCycles peels off the stuck members that no stuck one waits for.
func (r *Roots) onCycles(stuck job.Group) job.Group {
	waiters, holds := map[*job.Meeting]int{}, map[*job.Member]int{}
	for _, m := range stuck {
		for _, meeting := range r.At[m] {
			waiters[meeting]++
		}
	}
	for meeting := range waiters {
		for _, m := range blockersOf(meeting) {
			holds[m]++
		}
	}
	isPeeled := func(m *job.Member) bool { return holds[m] == 0 }
	for queue := slices.Clone(stuck.Where(isPeeled)); len(queue) > 0; queue = queue[1:] {
		for _, meeting := range r.At[queue[0]] {
			if waiters[meeting]--; waiters[meeting] != 0 {
				continue
			}
			for _, m := range blockersOf(meeting) {
				if holds[m]--; holds[m] == 0 {
					queue = append(queue, m)
				}
			}
		}
	}
	return stuck.Where(func(m *job.Member) bool { return !isPeeled(m) })
}

// components parts members into the sets that calls tie together.
func (r *Roots) components(members job.Group) []job.Group {
	const unnumbered = -1
	numbers, seen := map[*job.Member]int{}, map[*job.Meeting]bool{}
	for _, m := range members {
		numbers[m] = unnumbered
	}
	for number, first := range members {
		for queue := (job.Group{first}); len(queue) > 0; queue = queue[1:] {
			if numbers[queue[0]] != unnumbered {
				continue
			}
			numbers[queue[0]] = number
			for _, meeting := range slices.Concat(r.At[queue[0]], r.Holds[queue[0]]) {
				if !seen[meeting] {
					seen[meeting], queue = true, append(append(queue, meeting.Waiting...), blockersOf(meeting)...)
				}
			}
		}
	}
	return job.Split(members, func(m *job.Member) int { return numbers[m] })
}
