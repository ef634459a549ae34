package agent

import (
	"slices"
	"strings"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// numberSpawned gives ranks to the processes that only PyTorch has numbered, as below
// mp.spawn. Their parent is then a launcher and their children are helpers, so both are dropped.
func numberSpawned(part *snapshot.Snapshot, samples []*sample) {
	ranked := where(samples, func(ps *sample) bool {
		return ps.err == nil && ps.rank == snapshot.NoRank && ps.found.Torch != nil && ps.found.Torch.Size > 0
	})
	if len(ranked) == 0 {
		return
	}
	above := map[*sample][]int{}
	for _, ps := range samples {
		above[ps] = ancestorsOf(ps.pid)
	}
	isBelow := func(ps, top *sample) bool { return slices.Contains(above[ps], top.pid) }
	// A forked child has its parent's group in its memory.
	ranked = where(ranked, func(ps *sample) bool {
		return !slices.ContainsFunc(samples, func(top *sample) bool {
			return isBelow(ps, top) && top.found.Torch != nil && top.found.Torch.Size > 0 && top.found.Torch.Rank == ps.found.Torch.Rank
		})
	})
	for _, ps := range ranked {
		ps.join(part, ps.found.Torch.Rank, ps.found.Torch.Size)
	}
	for _, ps := range where(samples, func(ps *sample) bool { return !slices.Contains(ranked, ps) }) {
		siblings := where(ranked, func(r *sample) bool { return len(above[ps]) > 0 && slices.Equal(above[r], above[ps]) })
		if rank, ok := rankAmong(ps, siblings); ok {
			ps.join(part, rank, siblings[0].size)
			continue
		}
		if ps.sampled { // it is in the snapshot already
			continue
		}
		if len(siblings) > 0 && ps.rank == snapshot.NoRank { // it may still be importing its script
			ps.world = siblings[0].world
		}
		launches := slices.ContainsFunc(ranked, func(r *sample) bool { return isBelow(r, ps) }) && !ps.takesPart()
		helps := slices.ContainsFunc(ranked, func(r *sample) bool { return isBelow(ps, r) })
		ps.dropped = ps.dropped || launches || helps
	}
	part.Worlds = slices.DeleteFunc(part.Worlds, func(w snapshot.World) bool { // those of the launchers
		within := where(samples, func(ps *sample) bool { return ps.world == w.Name })
		return len(within) > 0 && !slices.ContainsFunc(within, func(ps *sample) bool { return !ps.dropped })
	})
}

// takesPart reports whether a process communicates itself.
func (ps *sample) takesPart() bool {
	inMPI := func(th *thread) bool { return th.stack != nil && known.Locate(th.stack.Frames).Call != "" }
	return ps.found.Torch != nil && ps.found.Torch.Size > 0 || slices.ContainsFunc(ps.threads, inMPI)
}

// join moves a process to a world of its own kind: the one that it was found in is its parent's.
func (ps *sample) join(part *snapshot.Snapshot, rank, size int) {
	world := snapshot.World{Name: ps.world, Size: size}
	if ps.world != "" && !strings.HasSuffix(ps.world, " workers") {
		world.Name += " workers"
	}
	if i := slices.IndexFunc(part.Worlds, func(w snapshot.World) bool { return w.Name == ps.world }); i >= 0 {
		world.Step = part.Worlds[i].Step
	}
	if !slices.ContainsFunc(part.Worlds, func(w snapshot.World) bool { return w.Name == world.Name }) {
		part.Worlds = append(part.Worlds, world)
	}
	ps.world, ps.rank, ps.size = world.Name, rank, size
}

// rankAmong numbers a process that has not joined its group yet, if its siblings' ranks follow their spawning.
func rankAmong(ps *sample, siblings []*sample) (rank int, ok bool) {
	index, spawned := ps.spawnIndex()
	if !spawned || ps.rank != snapshot.NoRank || len(siblings) == 0 {
		return 0, false
	}
	for i, sibling := range siblings {
		theirs, ok := sibling.spawnIndex()
		if !ok || i > 0 && rank != sibling.rank-theirs+index {
			return 0, false
		}
		rank = sibling.rank - theirs + index
	}
	return rank, rank >= 0 && rank < siblings[0].size
}

func (ps *sample) spawnIndex() (int, bool) {
	if main := ps.found.Python[ps.pid]; main != nil {
		return main.Index, main.Spawned
	}
	return 0, false
}

// ancestorsOf returns a process's parent, then that one's, and so on.
func ancestorsOf(pid int) (ancestors []int) {
	const deepest = 64
	for len(ancestors) < deepest {
		stat, err := procfs.Process(pid).Stat()
		if err != nil || stat.Parent == 0 {
			break
		}
		pid = stat.Parent
		ancestors = append(ancestors, pid)
	}
	return ancestors
}
