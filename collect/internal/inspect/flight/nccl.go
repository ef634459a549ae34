package flight

import (
	"errors"
	"fmt"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/snapshot"
)

// commMagic is the first and the last word of a communicator.
const commMagic = 0x0280028002800280

// A commLayout has the offsets in struct ncclComm of commHash, seqNumber and endMagic.
type commLayout struct{ hash, counts, end uint64 }

// commLayouts are from the headers of NCCL's releases, compiled for x86-64 Linux. The last offset tells them apart.
var commLayouts = []commLayout{
	{246944, 252536, 252616},    // 2.24
	{492704, 500984, 501064},    // 2.25
	{492720, 501008, 506744},    // 2.26
	{1066160, 1074512, 1080312}, // 2.27
	{1066176, 1075720, 1081808}, // 2.28.3
	{1066184, 1075728, 1082960}, // 2.28.7 and 2.28.9
	{1066704, 1076856, 1084800}, // 2.29.2 and 2.29.3
	{1181392, 1191544, 1199584}, // 2.29.7
	{1181400, 1191560, 1199720}, // 2.30.3 and 2.30.4
	{1181416, 1191576, 1199736}, // 2.30.7
}

// ReadCounts returns how many collectives were launched on each communicator, or nil if there is none.
// These are the counts that NCCL's RAS reports, given the addresses of its list of communicators and of that list's length.
// They leave out sends, receives and what CUDA graphs launch.
func ReadCounts(r *mem.Reader, list, length uint64) (*snapshot.Recording, error) {
	const mostComms = 4096
	recording := &snapshot.Recording{}
	for _, comm := range r.Read(r.Word(list), 8*min(r.Read(length, 4).Int(0), mostComms)).Pointers() {
		if r.Word(comm) != commMagic { // it is being destroyed
			continue
		}
		group, ok := readComm(r, comm)
		if !ok {
			return nil, errors.New("this release of NCCL is not known")
		}
		recording.Groups = append(recording.Groups, group)
		recording.Steps += uint64(group.Begun.Value)
	}
	if len(recording.Groups) == 0 {
		return nil, nil
	}
	return recording, nil
}

func readComm(r *mem.Reader, comm uint64) (snapshot.RecordedGroup, bool) {
	const kinds, mostRanks, mostLaunches = 5, 1 << 24, 1 << 40
	for _, l := range commLayouts {
		if r.Word(comm+l.end) != commMagic {
			continue
		}
		identity, counts := r.Read(comm+l.hash, 16), r.Read(comm+l.counts, 8*kinds)
		rank, size := identity.Int(8), identity.Int(12)
		ok, launched := counts != nil && identity.Word(0) != 0 && rank >= 0 && rank < size && size <= mostRanks, uint64(0)
		for kind := range kinds {
			// An address in their place is larger than any count.
			ok, launched = ok && counts.Word(8*kind) < mostLaunches, launched+counts.Word(8*kind)
		}
		if ok {
			begun := snapshot.Arg{Value: int64(launched), Source: snapshot.Structure}
			return snapshot.RecordedGroup{Library: snapshot.NCCL, Name: fmt.Sprintf("%016x", identity.Word(0)), Begun: begun}, true
		}
	}
	return snapshot.RecordedGroup{}, false
}
