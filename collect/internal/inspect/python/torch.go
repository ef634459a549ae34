package python

import (
	"path"
	"slices"
	"strings"

	"hangdump/collect/internal/inspect/mem"
	"hangdump/collect/ranges"
)

// Torch is what the module torch.distributed knows of its process.
type Torch struct {
	Rank, Size int  // of the default group; Size is 0 if they are not known
	Unjoined   bool // it has never called init_process_group

	defaultGroup Object
	names, ranks Object // dicts by group
}

// A Group is one of PyTorch's process groups.
type Group struct {
	Name    string // the same on all its members
	Default bool
	Members ranges.Set // empty if they were not read
	order   []int      // their ranks by their numbers in the group; nil for the default one
}

const c10dFile, c10dModule = "distributed_c10d.py", "torch.distributed.distributed_c10d"

// FindTorch returns nil unless the threads lead to that module.
func FindTorch(threads []Thread) *Torch {
	globals := findC10d(threads)
	t := &Torch{names: globals.Item("_pg_names"), ranks: globals.Item("_pg_group_ranks")}
	if t.ranks.TypeName() != "dict" {
		return nil
	}
	t.defaultGroup = globals.Item("_world").Attribute("_default_pg")
	t.readRank()
	starting := false
	for _, thread := range threads {
		if f, ok := thread.outermost(c10dFile, "init_process_group"); ok {
			starting = true
			t.readRankIn(f)
		}
	}
	t.Unjoined = !starting && t.defaultGroup.IsNone() && globals.Item("_backend").Text() == "undefined"
	return t
}

// findC10d takes the module's globals from a frame of its own, or else from sys.modules.
func findC10d(threads []Thread) Object {
	for _, t := range threads {
		if i := slices.IndexFunc(t.Frames, func(f Frame) bool { return path.Base(f.File) == c10dFile }); i >= 0 {
			return t.Frames[i].globals()
		}
	}
	for _, t := range threads {
		for _, f := range slices.Backward(t.Frames) {
			for name, module := range f.globals().Items() {
				if name == "os" || name == "torch" || name == "dist" {
					module = module.Attribute("sys")
				} else if name != "sys" {
					continue
				}
				if modules := module.Attribute("modules"); modules.TypeName() == "dict" {
					return modules.Item(c10dModule).moduleDict()
				}
			}
		}
	}
	return Object{}
}

// readRank reads the C++ object behind the default group. Its rank and size follow
// the pointer to its store, and the size must be that which Python has.
func (t *Torch) readRank() {
	const valueAt, first, last = 16, 24, 48
	size := t.ranks.valueOf(t.defaultGroup).length()
	if size == 0 {
		return
	}
	group := t.defaultGroup.in.r.Read(t.defaultGroup.word(valueAt), last+8)
	for at := first; at <= last && group != nil; at += 8 {
		if rank := group.Int(at); mem.IsAddress(group.Word(at-8)) && group.Int(at+4) == size && rank >= 0 && rank < size {
			t.Rank, t.Size = rank, size
			return
		}
	}
}

// readRankIn takes the arguments of init_process_group, which are negative until it has found them.
func (t *Torch) readRankIn(f Frame) {
	const mostRanks = 1 << 24
	rank, isRank := f.Variable("rank").Int()
	if size, _ := f.Variable("world_size").Int(); isRank && rank >= 0 && rank < size && size <= mostRanks {
		t.Rank, t.Size = int(rank), int(size)
	}
}

// Groups returns those that the process is a member of.
func (t *Torch) Groups() (groups []Group) {
	for object := range t.names.pairs() {
		if g, ok := t.Group(object); ok {
			groups = append(groups, g)
		}
	}
	return groups
}

// Group describes the argument "group" of an operation, where None stands for the default one.
func (t *Torch) Group(object Object) (Group, bool) {
	if object.IsNone() {
		object = t.defaultGroup
	}
	g := Group{Name: t.names.valueOf(object).Text(), Default: object.address == t.defaultGroup.address}
	members := t.ranks.valueOf(object)
	if g.Default {
		g.Members = ranges.Between(0, members.length()-1)
		return g, g.Name != ""
	}
	for key, value := range members.pairs() {
		rank, isRank := key.Int()
		if number, ok := value.Int(); !isRank || !ok || int(number) != len(g.order) || rank < 0 || int(rank) >= t.Size {
			break
		}
		g.order = append(g.order, int(rank))
	}
	if len(g.order) == members.length() {
		g.Members = ranges.Of(g.order...)
	}
	return g, g.Name != ""
}

// OnlyGroup returns the default group of a process that has no other.
func (t *Torch) OnlyGroup() (Group, bool) {
	if t.names.length() != 1 {
		return Group{}, false
	}
	return t.Group(t.defaultGroup)
}

// RankOf returns the rank of the member with a number in the group.
func (g Group) RankOf(number int) (int, bool) {
	switch {
	case g.Default:
		return number, g.Members.Contains(number)
	case number < 0 || number >= len(g.order):
		return 0, false
	}
	return g.order[number], true
}

func (t Thread) outermost(file, function string) (Frame, bool) {
	for _, f := range slices.Backward(t.Frames) {
		if f.Function == function && strings.HasSuffix(f.File, file) {
			return f, true
		}
	}
	return Frame{}, false
}

// SpawnIndex returns the number that torch.multiprocessing.spawn has given the thread's process on its host.
func (t Thread) SpawnIndex() (int, bool) {
	f, ok := t.outermost("torch/multiprocessing/spawn.py", "_wrap")
	if !ok {
		return 0, false
	}
	index, ok := f.Variable("i").Int()
	return int(index), ok
}

// AwaitedWorker reports whether the thread waits for a batch from a DataLoader's workers. The pid,
// as the process sees it, is that of the worker whose batch is next, or 0 if that could not be read.
func (t Thread) AwaitedWorker() (pid int, waits bool) {
	f, ok := t.outermost("dataloader.py", "_get_data")
	if !ok || t.HoldsGIL {
		return 0, false
	}
	loader := f.Variable("self")
	next, ok := loader.Attribute("_rcvd_idx").Int()
	for key, task := range loader.Attribute("_task_info").pairs() {
		if index, _ := key.Int(); !ok || index != next {
			continue
		}
		if worker, ok := task.element(0).Int(); ok {
			id, _ := loader.Attribute("_workers").element(int(worker)).Attribute("_popen").Attribute("pid").Int()
			return int(id), true
		}
	}
	return 0, true
}
