package job

import (
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A Class is the members that share a call path.
type Class struct {
	Members Group
	Sample  *Member // whose stack is shown
	State   State   // that most members are in
}

// classify groups the members. A stopped rank is kept apart from its running
// twins, since it is the one that matters.
func classify(members Group) []*Class {
	type classKey struct {
		path    Place
		poll    string
		stopped bool
		onGPU   bool
	}
	joinPollers(members)
	var classes []*Class
	for _, group := range Split(members, func(m *Member) classKey {
		if m.inOperation() {
			return classKey{path: m.Path.site, stopped: m.State == Stopped}
		}
		if m.Headless() { // the call that it has made is all that is known
			return classKey{path: m.Path.site, poll: m.Path.Frames[max(m.Path.Own-1, 0)].Function}
		}
		// A line of Python says what a call site does in compiled code, unless the rank only passes through it.
		if m.Path.Python && m.Poll == "" && (m.Path.Own > 0 || m.State != Running) {
			return classKey{m.Path.site, "", m.State == Stopped, m.State == OnGPU}
		}
		return classKey{m.Path.function, m.Poll, m.State == Stopped, m.State == OnGPU}
	}) {
		class := &Class{Members: group, Sample: group[0], State: group[0].State}
		states := Split(group, func(m *Member) State { return m.State })
		most := 0
		for _, alike := range states {
			if len(alike) > most {
				most, class.Sample, class.State = len(alike), alike[0], alike[0].State
			}
		}
		for _, m := range group {
			m.Class = class
		}
		classes = append(classes, class)
	}
	return classes
}

// joinPollers gives a poller that was caught only between its polls the path
// of one that was caught inside, so that they are one class.
func joinPollers(members Group) {
	byCall, byFunction := map[string][]*Path{}, map[Place]*Path{}
	for _, m := range members.Where(func(m *Member) bool { return m.State == Polling }) {
		if m.Path.Polls() && byFunction[m.Path.function] == nil {
			byFunction[m.Path.function] = m.Path
			byCall[m.Path.Call] = append(byCall[m.Path.Call], m.Path)
		}
	}
	if len(byCall) == 0 {
		return
	}
	for _, m := range members {
		if m.Waiting() && m.Poll == "" || m.State == Stopped || m.State == IO {
			continue
		}
		var twin *Path
		if m.Poll != "" {
			twin = sharingCaller(m.Path, byCall[m.Poll])
		} else if !m.neverPolled() {
			// With nothing counted, only the polling function itself is enough.
			twin = byFunction[m.Path.function]
		}
		if twin != nil {
			m.Path, m.State, m.Poll = twin, Polling, ""
			m.readCall()
		}
	}
}

// sharingCaller returns the poll whose calling function is on the path, or nil.
func sharingCaller(path *Path, polls []*Path) *Path {
	for _, poll := range polls {
		caller, depth := poll.OwnFrame(), len(poll.Frames)-poll.Own
		if caller == nil || depth > len(path.Frames) {
			continue
		}
		if f := path.Frames[len(path.Frames)-depth]; f.Function == caller.Function && f.Start == caller.Start {
			return poll
		}
	}
	return nil
}

// neverPolled reports whether a breakpoint, or a sleep that lasted through
// all samples, shows that the process is in no polling loop.
func (m *Member) neverPolled() bool {
	for _, measure := range m.Progress {
		if measure.Test == snapshot.EntryBreakpoint && measure.Outcome == snapshot.Checked && known.KindOf(measure.Call) == known.Poll {
			return true
		}
	}
	return m.Block != nil
}
