package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// A Reader gathers the dumps of one or more runs. The zero value is ready.
type Reader struct {
	series []*series
	byName map[string]*series
	shared snapshot.Interner
}

// A series is the dumps whose paths differ only in the rank.
type series struct {
	name  string
	dumps map[owner]*snapshot.Recording
}

type owner struct {
	rank    int
	library snapshot.Library
}

// Add reads one rank's dump.
func (r *Reader) Add(path string, content io.Reader) error {
	dump, err := decode(content)
	if err != nil {
		return err
	}
	t, err := traceOf(dump, &r.shared)
	if err != nil {
		return err
	}
	rank, name, err := rankOf(path, t.Groups)
	if err != nil {
		return err
	}
	t.nameDefaultGroup(rank)
	if r.byName[name] == nil || r.byName[name].dumps[owner{rank, t.Library}] != nil {
		if r.byName == nil {
			r.byName = map[string]*series{}
		}
		r.byName[name] = &series{name, map[owner]*snapshot.Recording{}}
		r.series = append(r.series, r.byName[name])
	}
	r.byName[name].dumps[owner{rank, t.Library}] = Summarize(t)
	return nil
}

// torch appends the rank to a prefix, and users may add extensions.
var lastNumber = regexp.MustCompile(`^(.*?)(\d+)((?:\.(?:bz2|lz4|[A-Za-z]+))*)$`)

// rankOf returns whose dump a file is, and its path without that. The dump itself does
// not say, but its rank must be in all of its groups, which may leave only one.
func rankOf(path string, groups []Group) (rank int, series string, err error) {
	rank, series = snapshot.NoRank, path
	if parts := lastNumber.FindStringSubmatch(filepath.Base(path)); parts != nil {
		if n, err := strconv.Atoi(parts[2]); err == nil && n < ranges.MaxRanks {
			rank, series = n, filepath.Join(filepath.Dir(path), parts[1]+"*"+parts[3])
		}
	}
	if labelled, sure := rankname.OfFile(path, 0); sure == rankname.Certain && labelled != rank {
		rank, series = labelled, path
	}
	possible := ranges.Between(0, ranges.MaxRanks-1)
	for _, g := range groups {
		if len(g.Ranks) > 0 {
			possible = possible.Intersect(ranges.Of(g.Ranks...))
		}
	}
	const remedy = "end the file's name with its rank, as in trace_3"
	switch {
	case possible.Contains(rank):
		return rank, series, nil
	case possible.Len() == 1:
		return possible.Min(), path, nil
	case rank == snapshot.NoRank:
		return rank, "", errors.New("a dump of the Flight Recorder does not say whose it is; " + remedy)
	}
	return rank, "", fmt.Errorf("its name gives rank %d, which is not in the dump's groups; %s", rank, remedy)
}

// nameDefaultGroup replaces the one list of Gloo's dumps, which has no name and is of whichever
// group came last. All that it shows is that the default group reaches at least so far.
func (t *Trace) nameDefaultGroup(rank int) {
	highest := rank
	t.Groups = slices.DeleteFunc(t.Groups, func(g Group) bool {
		highest = max(highest, slices.Max(append([]int{rank}, g.Ranks...)))
		return g.Name == ""
	})
	i := slices.IndexFunc(t.Entries, func(e Entry) bool { return e.Description == DefaultGroup })
	if i >= 0 && !slices.ContainsFunc(t.Groups, func(g Group) bool { return g.Name == t.Entries[i].Group }) {
		t.Groups = append(t.Groups, Group{Name: t.Entries[i].Group, Ranks: slices.Collect(ranges.Between(0, highest).All())})
	}
}

// runs joins the series in which no rank has two dumps, such as those of each node.
func (r *Reader) runs() (runs []*series) {
	for _, s := range r.series {
		i := slices.IndexFunc(runs, s.isApartFrom)
		if i < 0 {
			runs = append(runs, s)
			continue
		}
		for owner, recording := range s.dumps {
			runs[i].dumps[owner] = recording
		}
	}
	return runs
}

func (s *series) isApartFrom(other *series) bool {
	for owner := range s.dumps {
		if other.dumps[owner] != nil {
			return false
		}
	}
	return true
}

// AddTo gives the ranks of a log's last run their recordings. Dumps of several runs get worlds of their own.
func (r *Reader) AddTo(log *snapshot.Snapshot) {
	runs := r.runs()
	for _, run := range runs {
		world := ""
		if len(runs) > 1 {
			world = run.name
			log.Worlds = append(log.Worlds, snapshot.World{Name: world})
		} else if n := len(log.Worlds); n > 0 {
			world = log.Worlds[n-1].Name
		}
		run.addTo(log, world)
	}
}

func (s *series) addTo(log *snapshot.Snapshot, world string) {
	index := map[int]int{}
	for i, p := range log.Processes {
		if p.World == world {
			index[p.Rank] = i
		}
	}
	for _, owner := range slices.SortedFunc(maps.Keys(s.dumps), compareOwners) {
		if _, ok := index[owner.rank]; !ok {
			index[owner.rank] = len(log.Processes)
			log.Processes = append(log.Processes, snapshot.Process{World: world, Rank: owner.rank})
		}
		p := &log.Processes[index[owner.rank]]
		p.Recording = Join(p.Recording, s.dumps[owner])
	}
}

func compareOwners(a, b owner) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.library, b.library)) }
