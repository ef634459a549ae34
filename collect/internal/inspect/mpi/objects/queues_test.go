package objects

import (
	"slices"
	"testing"

	"hangdump/collect/snapshot"
)

// walkRing walks the elements 1 to n, whose head is 0. The link back from one of them may be wrong.
func walkRing(n, most, broken uint64) (seen []uint64, all, torn bool) {
	_, all, torn = ring{ends: [2]uint64{min(1, n), n}, visit: func(at uint64) ([2]uint64, bool) {
		seen = append(seen, at)
		if at == broken {
			return [2]uint64{at + 1, at + 1}, true
		}
		return [2]uint64{(at + 1) % (n + 1), at - 1}, true
	}}.walk(int(most))
	return seen, all, torn
}

func TestRingIsWalkedFromBothEnds(t *testing.T) {
	for n, want := range [][]uint64{nil, {1}, {1, 2}, {1, 2, 3}, {1, 2, 4, 3}, {1, 2, 5, 4}} {
		if seen, all, torn := walkRing(uint64(n), 4, 99); !slices.Equal(seen, want) || all != (n <= 4) || torn {
			t.Errorf("of %d: saw %v, all %t, torn %t", n, seen, all, torn)
		}
	}
	if _, all, torn := walkRing(5, 100, 3); all || !torn {
		t.Errorf("a broken ring: all %t, torn %t", all, torn)
	}
}

func TestSummaryIsBoundedAndLosesNoCount(t *testing.T) {
	const messages = 5000
	for size, most := range map[int]int{64: 513, 1 << 20: 9} {
		s, total := newSummary(world{size: size}), 0
		for i := range messages {
			s.add(snapshot.Message{Envelope: snapshot.Envelope{Peer: exactly(i), Tag: exactly(i)}}, 1)
		}
		for _, m := range s.Unreceived {
			total += m.Count
		}
		if len(s.Unreceived) != most || total != messages {
			t.Errorf("in a world of %d: %d rows count %d messages", size, len(s.Unreceived), total)
		}
	}
}
