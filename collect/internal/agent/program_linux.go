package agent

import (
	"cmp"
	"context"
	"slices"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/inspect"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// inspect runs the readers of the package inspect. The ranks have run on since their stacks were copied.
func (n *node) inspect(ctx context.Context, samples []*sample) {
	samples = where(samples, func(ps *sample) bool { return ps.err == nil })
	processes := make([]inspect.Process, len(samples))
	for i, ps := range samples {
		processes[i] = inspect.Process{
			Binaries: ps.binaries.Process, Memory: ps.binaries, Executable: ps.executable,
			Rank: ps.rank, Size: ps.size, Group: ps.world + "\x00" + ps.executable, Values: n.wantsValues,
		}
		for _, th := range ps.threads {
			if th.copied != nil {
				thread := inspect.Thread{TID: th.tid, Trace: th.trace, Stack: th.stack, Memory: th.copied.over(ps.binaries)}
				thread.Instant = th.copied.instant()
				processes[i].Threads = append(processes[i].Threads, thread)
			}
		}
	}
	read := func(p inspect.Process) (inspect.Result, error) {
		defer p.Memory.(*view).constants.keep()()
		return n.inspector.Read(p), nil
	}
	for i, r := range bounded.Each(ctx, analysisLimit, processes, read) {
		samples[i].found = r.Value
	}
}

// program describes what the process runs. It opens no library.
func (n *node) program(ps *sample) (snapshot.Program, error) {
	p := snapshot.Program{
		Executable: &snapshot.Module{Path: procfs.Undeleted(ps.executable)},
		Folder:     ps.folder, Environment: ps.tuning, Facts: ps.found.Facts,
	}
	buildIDs := map[string]string{}
	for _, m := range ps.maps.Files {
		if m.Offset == 0 && m.Inode != 0 {
			file := unwind.Mapping{Dev: m.Dev, Inode: m.Inode, Path: m.Path}
			buildIDs[m.Path] = n.buildIDs.Get(file, func() string { return loadedBuildID(ps, m.Start) })
		}
	}
	for _, m := range ps.maps.Code() {
		if m.Path != ps.executable {
			p.Libraries = append(p.Libraries, &snapshot.Module{Path: procfs.Undeleted(m.Path), BuildID: buildIDs[m.Path]})
		} else if module := ps.binaries.ModuleAt(m.Start); module != nil {
			p.Executable.BuildID = module.Binary.BuildID()
		}
	}
	// The order of loading differs from rank to rank.
	slices.SortFunc(p.Libraries, func(a, b *snapshot.Module) int { return cmp.Compare(a.Path, b.Path) })
	p.Libraries = slices.CompactFunc(p.Libraries, func(a, b *snapshot.Module) bool { return *a == *b })
	return p, nil
}

// loadedBuildID reads a file's first page only if that is in memory, so that no library's file is touched.
func loadedBuildID(ps *sample, start uint64) string {
	page := make([]byte, procfs.Resident(procfs.Thread(ps.pid, ps.liveTID), start, unwind.HeaderSize))
	n, _ := procfs.Memory(ps.liveTID).ReadAt(page, int64(start))
	if header := unwind.Header(page[:n]); header != nil {
		return header.BuildID()
	}
	return ""
}
