package snapshot

import (
	"slices"

	"hangdump/collect/ranges"
	"hangdump/collect/snapshot/internal/pb"
)

func (e *encoder) waitDetail(d *WaitDetail) *pb.WaitDetail {
	set := func(s ranges.Set) uint32 { return e.text(s.String()) }
	shares := func(s *Shares) *pb.Shares {
		if s == nil {
			return nil
		}
		return &pb.Shares{Ranks: mapped(s.Ranks, func(rank int) uint32 { return uint32(rank) }), Bytes: s.Bytes}
	}
	row := &pb.WaitDetail{
		Origins: mapped(d.Origins, func(s Start) *pb.Start { return &pb.Start{Call: e.text(s.Call), Frame: e.frames.ref(s.Frame)} }),
		Loops:   mapped(d.Loops, func(l Loop) *pb.Loop { return &pb.Loop{Offset: l.Offset, Depth: uint32(l.Depth)} }),
		Bytes:   optionalArg(d.Bytes), DataType: e.text(d.DataType), Sends: shares(d.Sends), Receives: shares(d.Receives),
		From: set(d.From), To: set(d.To), Begun: optionalArg(d.Begun), Sequence: optionalArg(d.Sequence),
		Epoch: uint32(d.Epoch), Group: set(d.Group),
	}
	if n := d.Neighbours; n != nil {
		row.Neighbours = &pb.Neighbours{Sources: set(n.Sources), Destinations: set(n.Destinations)}
	}
	return row
}

func (d *decoder) waitDetail(from *pb.WaitDetail) *WaitDetail {
	detail := &WaitDetail{
		Origins: mapped(from.Origins, func(s *pb.Start) Start {
			return Start{d.text(s.Call), rows(d, d.frames, []uint32{s.Frame})[0]}
		}),
		Loops: mapped(from.Loops, func(l *pb.Loop) Loop { return Loop{l.Offset, int(l.Depth)} }),
		Bytes: decodeArg(from.Bytes), DataType: d.text(from.DataType), Sends: d.shares(from.Sends), Receives: d.shares(from.Receives),
		From: d.set(from.From), To: d.set(from.To), Begun: decodeArg(from.Begun), Sequence: decodeArg(from.Sequence),
		Epoch: Epoch(from.Epoch), Group: d.set(from.Group),
	}
	if n := from.Neighbours; n != nil {
		detail.Neighbours = &Neighbours{d.set(n.Sources), d.set(n.Destinations)}
	}
	return detail
}

func (d *decoder) shares(s *pb.Shares) *Shares {
	if s == nil {
		return nil
	}
	if len(s.Ranks) != len(s.Bytes) || !slices.IsSorted(s.Ranks) {
		d.fail("a collective's sizes do not fit its ranks")
		return nil
	}
	rank := func(n uint32) int { return d.bounded(int(n), ranges.MaxRanks-1, "as a rank's number") }
	return &Shares{mapped(s.Ranks, rank), s.Bytes}
}
