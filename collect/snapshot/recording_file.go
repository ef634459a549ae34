package snapshot

import (
	"slices"

	"hangdump/collect/snapshot/internal/pb"
)

type recordingColumns struct {
	read, steps, first, since, last, groups, calls *column

	library, name, description, members *column
	begun                               argColumns

	group, operation, direction, sequence, state, dimensions, extent, dataType, time, stack *column
	peer, elements                                                                          argColumns
}

func (cs *columns) recordings(t *pb.Recordings) recordingColumns {
	return recordingColumns{
		cs.of(&t.Read), cs.of(&t.Steps), cs.of(&t.First), cs.of(&t.Since), cs.of(&t.Last), cs.of(&t.Groups), cs.of(&t.Calls),
		cs.of(&t.Library), cs.of(&t.Name), cs.of(&t.Description), cs.of(&t.Members), cs.args(&t.Begun),
		cs.of(&t.Group), cs.of(&t.Operation), cs.of(&t.Direction), cs.of(&t.Sequence), cs.of(&t.State),
		cs.of(&t.Dimensions), cs.of(&t.Extent), cs.of(&t.DataType), cs.of(&t.Time), cs.of(&t.Stack),
		cs.args(&t.Peer), cs.args(&t.Elements),
	}
}

func (e *encoder) putRecordings(processes []Process) {
	if !slices.ContainsFunc(processes, func(p Process) bool { return p.Recording != nil }) {
		return
	}
	c := e.recordings(present(&e.file.Recordings))
	for i := range processes {
		r := processes[i].Recording
		if c.read.put(bit(r != nil, 1)); r == nil {
			continue
		}
		c.steps.putDelta(int64(r.Steps))
		c.first.put(r.First)
		c.since.put(r.Since)
		c.last.put(r.Last)
		c.groups.put(len(r.Groups))
		for _, g := range r.Groups {
			c.library.put(int(e.text(string(g.Library))))
			c.name.put(int(e.text(g.Name)))
			c.description.put(int(e.text(g.Description)))
			c.members.put(int(e.text(g.Members.String())))
			c.begun.put(g.Begun)
		}
		c.calls.put(len(r.Calls))
		for j := range r.Calls {
			e.putCall(c, &r.Calls[j])
		}
	}
}

func (e *encoder) putCall(c recordingColumns, call *RecordedCall) {
	c.group.put(call.Group)
	c.operation.put(int(e.text(call.Operation)))
	c.direction.put(int(call.Direction))
	c.sequence.putDelta(call.Sequence)
	c.peer.put(call.Peer)
	c.state.put(int(call.State))
	c.elements.put(call.Elements)
	c.dimensions.put(len(call.Shape))
	for _, extent := range call.Shape {
		c.extent.put(int(extent))
	}
	c.dataType.put(int(e.text(call.DataType)))
	c.time.putDelta(int64(bit(!call.Time.IsZero(), int(call.Time.UnixMicro()))))
	c.stack.put(int(e.stacks.ref(call.Stack)))
}

func (d *decoder) getRecordings(processes []Process) {
	table := d.file.Recordings
	if table == nil {
		return
	}
	c := d.recordings(table)
	recordings := allowance[Recording]{bytes: len(table.Last), limit: maxWaits, what: "recordings"}
	groups := allowance[RecordedGroup]{bytes: len(table.Name), limit: maxWaits, what: "process groups"}
	calls := allowance[RecordedCall]{bytes: len(table.State), limit: maxWaits, what: "recorded calls"}
	extents := allowance[int64]{bytes: len(table.Extent), limit: maxSamples, what: "dimensions"}
	for i := range processes {
		if c.read.get() == 0 || !recordings.count(d, 1) {
			continue
		}
		r := &recordings.take(1)[0]
		r.Steps, r.First, r.Since, r.Last = uint64(c.steps.getDelta()), c.first.get(), c.since.get(), c.last.get()
		if r.First < 0 || r.Since < r.First || r.Last < r.Since {
			d.fail("a recording's samples are out of order")
		}
		r.Groups = groups.grant(d, c.groups.get())
		for j := range r.Groups {
			r.Groups[j] = RecordedGroup{
				Library: Library(d.textAt(c.library.get())), Name: d.textAt(c.name.get()), Description: d.textAt(c.description.get()),
				Members: d.set(uint32(c.members.get())), Begun: c.begun.get(),
			}
		}
		r.Calls = calls.grant(d, c.calls.get())
		for j := range r.Calls {
			if r.Calls[j] = d.call(c, &extents); r.Calls[j].Group < 0 || r.Calls[j].Group >= len(r.Groups) {
				d.fail("a recorded call has no group")
			}
		}
		processes[i].Recording = r
	}
}

func (d *decoder) call(c recordingColumns, extents *allowance[int64]) RecordedCall {
	call := RecordedCall{
		Group: c.group.get(), Operation: d.textAt(c.operation.get()), Direction: Direction(c.direction.get()),
		Sequence: c.sequence.getDelta(), Peer: c.peer.get(), State: CallState(c.state.get()), Elements: c.elements.get(),
		Shape: extents.grant(d, c.dimensions.get()), DataType: d.textAt(c.dataType.get()), Stack: row(d, d.stacks, c.stack.get()),
	}
	for i := range call.Shape {
		call.Shape[i] = int64(c.extent.get())
	}
	if microseconds := c.time.getDelta(); microseconds != 0 {
		call.Time = moment(microseconds)
	}
	return call
}
