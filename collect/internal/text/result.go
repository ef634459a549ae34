package text

import (
	"cmp"
	"runtime"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

func (r *run) empty() bool { return len(r.records) == 0 && len(r.list) == 0 }

// joinRuns gives what names only a job to that job's last step, and what names
// no job to the only run.
func (r *Reader) joinRuns() {
	lastSteps := map[string]*run{}
	for _, step := range r.runs {
		if job, _, ok := strings.Cut(step.id, "."); ok {
			lastSteps[job] = step
		}
	}
	for _, job := range r.runs {
		if step := lastSteps[job.id]; step != nil {
			step.absorb(r, job)
			*job = run{}
		}
	}
	r.runs = slices.DeleteFunc(r.runs, (*run).empty)
	if i := slices.IndexFunc(r.runs, func(r *run) bool { return r.id == "" }); i >= 0 && len(r.runs) == 2 {
		r.runs[i].id = r.runs[1-i].id
		r.runs[0].absorb(r, r.runs[1])
		r.runs = r.runs[:1]
	}
}

// Snapshot returns all that was read. Nothing may be added afterwards.
func (r *Reader) Snapshot() *snapshot.Snapshot {
	r.rankByFileNames()
	r.joinRuns()
	s, records := &snapshot.Snapshot{}, 0
	for _, run := range r.runs {
		records += len(run.records)
	}
	const many = 1 << 16
	if records > many { // their streams have just become garbage, and leave room for all that follows
		runtime.GC()
	}
	if records > 0 {
		s.Processes = snapshot.MakeRows[snapshot.Process](records)[:0]
	}
	for _, run := range r.runs {
		world := ""
		if len(r.runs) > 1 {
			world = run.id
		}
		if run.id != "" {
			s.Worlds = append(s.Worlds, snapshot.World{Name: world, Step: run.id})
		}
		run.dropLeftovers(r)
		run.dropEchoes()
		run.rankByPID()
		slices.SortStableFunc(run.records, func(a, b *record) int { return cmp.Compare(a.clock, b.clock) })
		for _, p := range run.records {
			s.Processes = append(s.Processes, p.model(world))
		}
		slices.SortStableFunc(run.list, func(a, b *event) int { return cmp.Compare(a.clock, b.clock) })
		for _, e := range run.list {
			s.Events = append(s.Events, e.model(world))
		}
	}
	if len(r.runs) == 1 && r.runs[0].fits(r.size) {
		s.Worlds = []snapshot.World{{Step: r.runs[0].id, Size: r.size}}
	}
	if len(s.Worlds) == 1 {
		s.Job.ID, _, _ = strings.Cut(s.Worlds[0].Step, ".")
	}
	if r.unused.count > 0 {
		r.warn(r.unused.warning())
	}
	s.Warnings = r.warnings
	return s
}

// rankByPID gives processes the ranks that the launcher names with their ids.
func (r *run) rankByPID() {
	for _, e := range r.list {
		who := ownerOf(e.About)
		if p := r.byPID[owner{host: who.host, pid: who.pid}]; p != nil && p.rank < 0 && e.About.Ranks.Len() == 1 && r.byRank.get(who.rank) == nil {
			p.rank = who.rank
			r.byRank.set(p.rank, p)
		}
	}
}
