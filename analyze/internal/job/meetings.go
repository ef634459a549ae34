package job

import (
	"slices"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Meeting is a recorded call that some members cannot get past.
type Meeting struct {
	Group *ProcessGroup
	Call  *snapshot.RecordedCall // of the first of Waiting
	// Waiting stand at the call. Absent have not begun it. Queued have, but on a GPU and behind an earlier call.
	Waiting, Absent, Queued Group
	// Completed says that some member's GPU has completed it.
	Completed bool
	// Guessed says that the ranks may rather wait for another call, or that the absent ones may be past it.
	Guessed bool
}

// findMeetings returns the calls that the members wait for, in the order of the groups.
func (w *World) findMeetings() (meetings []*Meeting) {
	for _, g := range w.ProcessGroups {
		if g.Counted {
			meetings = append(meetings, g.meetingByCounts()...)
			continue
		}
		lowest, bySequence := g.lowest(), map[int64]*Meeting{}
		for _, seat := range g.Seats {
			calls, guessed := g.awaited(seat, lowest)
			for _, call := range calls {
				if call.Direction != snapshot.Collective {
					meetings = append(meetings, g.exchange(seat, call))
					continue
				}
				if bySequence[call.Sequence] == nil {
					bySequence[call.Sequence] = g.meeting(call)
					meetings = append(meetings, bySequence[call.Sequence])
				}
				meeting := bySequence[call.Sequence]
				meeting.Waiting, meeting.Guessed = append(meeting.Waiting, seat.Member), meeting.Guessed || guessed
			}
		}
	}
	return meetings
}

// lowest returns the number of the first collective that some member has not begun.
func (g *ProcessGroup) lowest() int64 {
	lowest := g.Highest
	for _, seat := range g.Seats {
		if !g.HasBegun(seat, lowest) {
			lowest = seat.Begun.Value
		}
	}
	return lowest + 1
}

// MayWait reports whether a member waits, as far as its stack tells. A dump of the recorder has no stack to deny it.
func (m *Member) MayWait() bool { return m.Origin == snapshot.Text || m.Waiter() }

// awaited returns a member's calls in the group that it cannot get past.
func (g *ProcessGroup) awaited(s Seat, lowest int64) (calls []*snapshot.RecordedCall, guessed bool) {
	if s.Moved || len(s.Calls) == 0 {
		return nil, false
	}
	if g.Library != snapshot.Gloo {
		// A GPU takes its calls in order, and those of a batch together.
		head := firstPending(s.Recording, true)
		if !slices.Contains(s.Calls, head) {
			return nil, false
		}
		return slices.DeleteFunc(slices.Clone(s.Calls), func(call *snapshot.RecordedCall) bool {
			isP2P := head.Direction != snapshot.Collective && call.Direction != snapshot.Collective
			return call != head && (!isP2P || call.Sequence != head.Sequence || call.State != snapshot.CallPending)
		}), false
	}

	// Gloo works on all of a rank's calls at once. One that is not asynchronous is the last that it has begun.
	last := &s.Recording.Calls[len(s.Recording.Calls)-1]
	isLast := slices.Contains(s.Calls, last)
	if s.Origin != snapshot.Text && (!s.Waiter() || !s.awaitsRecorded() || s.Kind() == known.Collective && !isLast) {
		return nil, false
	}
	open := slices.DeleteFunc(slices.Clone(s.Calls), func(call *snapshot.RecordedCall) bool {
		// A dump is made after the timeout, which has ended the call like any other.
		mayLack := call == last && call.Sequence == g.Highest && (!g.Unread.IsZero() || g.IsAlone())
		failed := s.Origin == snapshot.Text && isLast && (call.Sequence >= lowest || mayLack)
		return call.State != snapshot.CallPending && !failed
	})
	if len(open) == 0 {
		return nil, false
	}
	first := max(slices.IndexFunc(open, func(call *snapshot.RecordedCall) bool { return call.Sequence >= lowest }), 0)
	inOthers := slices.ContainsFunc(s.Recording.Calls, func(call snapshot.RecordedCall) bool {
		return call.State == snapshot.CallPending && call.Group != open[0].Group
	})
	return open[first : first+1], inOthers && s.Kind() != known.Collective
}

// IsAlone reports whether only one rank has shown itself in a group that may have more.
func (g *ProcessGroup) IsAlone() bool { return !g.Listed && len(g.Seats) == 1 }

func (g *ProcessGroup) meeting(call *snapshot.RecordedCall) *Meeting {
	meeting := &Meeting{Group: g, Call: call}
	if g.Skewed {
		return meeting
	}
	for _, seat := range g.Seats {
		own := seat.Collective(call.Sequence)
		switch first := seat.Current(); {
		case !g.HasBegun(seat, call.Sequence):
			meeting.Absent = append(meeting.Absent, seat.Member)
		case g.Library == snapshot.Gloo, own != nil && own == firstPending(seat.Recording, true):
		case own != nil && own.State == snapshot.CallPending, own == nil && isBefore(first, call):
			meeting.Queued = append(meeting.Queued, seat.Member)
		case seat.Begun.Known() || call.Sequence > 1 && !g.hasCounter(seat, call.Sequence-1, call.Sequence-1):
			// Of counters without names, one that is just behind may as well be this group's.
			meeting.Completed = true
		}
	}
	return meeting
}

// isBefore reports whether a call is a pending collective that comes before another.
func isBefore(call, other *snapshot.RecordedCall) bool {
	return call != nil && call.State == snapshot.CallPending && call.Direction == snapshot.Collective && call.Sequence < other.Sequence
}

// exchange looks for the other half of a send or a receive. No number ties
// the two together, so a peer that has none pending may as well be done with it.
func (g *ProcessGroup) exchange(s Seat, call *snapshot.RecordedCall) *Meeting {
	meeting := &Meeting{Group: g, Call: call, Waiting: Group{s.Member}, Guessed: true}
	rank, known := call.Peer.Exact()
	peer, seated := g.seatOf(rank)
	if !known || !seated || rank == s.Rank {
		return meeting
	}
	matches := func(other *snapshot.RecordedCall) bool {
		return other.State == snapshot.CallPending && other.Peer.Known() && int(other.Peer.Value) == s.Rank && other.Direction != call.Direction
	}
	if !slices.ContainsFunc(peer.Calls, matches) {
		meeting.Absent = Group{peer.Member}
	} else if awaited, _ := g.awaited(peer, 0); !slices.ContainsFunc(awaited, matches) {
		meeting.Queued = Group{peer.Member}
	}
	return meeting
}

// meetingByCounts takes the ranks that have launched more, and wait, to wait for those that have launched the least.
func (g *ProcessGroup) meetingByCounts() []*Meeting {
	next := g.lowest()
	call := &snapshot.RecordedCall{Operation: "collective", Direction: snapshot.Collective, Sequence: next}
	meeting := &Meeting{Group: g, Call: call, Guessed: true}
	for _, seat := range g.Seats {
		switch {
		case seat.Moved:
			return nil
		case seat.Begun.Value < next:
			meeting.Absent = append(meeting.Absent, seat.Member)
		case seat.State == OnGPU, seat.Waiting() && seat.Operation().Library == snapshot.NCCL:
			meeting.Waiting = append(meeting.Waiting, seat.Member)
		}
	}
	if len(meeting.Waiting) == 0 {
		return nil
	}
	return []*Meeting{meeting}
}

// discountTraffic forgets the traffic of ranks that wait for a call which cannot end. It is the store's or a logger's.
func (w *World) discountTraffic() {
	for _, meeting := range w.Meetings {
		if meeting.Guessed || len(meeting.Absent) == 0 || !NeedsAll(meeting.Call) {
			continue
		}
		for _, m := range meeting.Waiting {
			m.Traffic, m.RDMA = m.Traffic && !m.Proven, m.RDMA && !m.Proven
		}
	}
}
