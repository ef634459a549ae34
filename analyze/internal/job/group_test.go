package job

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"hangdump/collect/ranges"
)

// A group that is divided among cores gives what one loop over it would.
func TestPassesOverALargeGroup(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	random := rand.New(rand.NewPCG(1, 2))
	for _, runLength := range []int{1, 1000, 1 << 30} {
		var all Group
		var ranks []int
		var hosts []string
		byHost, count, host := map[string]Group{}, 0, "a"
		for i := range 50_000 {
			if random.IntN(runLength) == 0 {
				host = []string{"a", "b", "c"}[random.IntN(3)]
			}
			m := &Member{Rank: i + i/777, Host: host, weight: int32(1 + i/20_000), weighed: true}
			all, ranks, hosts, count = append(all, m), append(ranks, m.Rank), append(hosts, host), count+int(m.weight)
			byHost[host] = append(byHost[host], m)
		}
		before := slices.Clone(all)

		parts := Split(all, func(m *Member) string { return m.Host })
		if len(parts) != len(byHost) {
			t.Errorf("runs of %d: %d parts", runLength, len(parts))
		}
		for i, first := range Firsts(all, func(m *Member) string { return m.Host }) {
			if first != parts[i][0] {
				t.Errorf("runs of %d: the first on host %s is not rank %d", runLength, first.Host, first.Rank)
			}
		}
		for _, part := range parts {
			want := byHost[part[0].Host]
			if kept := all.Where(func(m *Member) bool { return m.Host == part[0].Host }); !slices.Equal(part, want) || !slices.Equal(kept, want) {
				t.Errorf("runs of %d: Split gives %d members and Where %d, not those %d", runLength, len(part), len(kept), len(want))
			}
		}
		if all.Count() != count || !all.Ranks().Equal(ranges.Of(ranks...)) || !slices.Equal(all.Hosts(), slices.Compact(hosts)) {
			t.Errorf("runs of %d: the count, the ranks or the hosts are wrong", runLength)
		}
		if !all.Any(func(m *Member) bool { return m == all[len(all)-1] }) || all.Any(func(m *Member) bool { return m.Rank < 0 }) {
			t.Errorf("runs of %d: Any is wrong", runLength)
		}
		if !slices.Equal(all, before) {
			t.Errorf("runs of %d: the group was changed", runLength)
		}
	}
}
