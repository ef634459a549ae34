package discover

import (
	"cmp"
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A process is one that was alive when the node was searched.
type process struct {
	pid      int
	stat     procfs.Stat
	own      bool // it runs as the agent's user
	parent   *process
	children []*process

	details
	identified bool         // its id has been settled with its ancestors'
	space      *procfs.Maps // only if it may be a rank
	mpi        bool         // it has an MPI library loaded
	err        error        // why its details or maps could not be read
}

// details are read only of the processes that may be ranks.
type details struct {
	executable string
	claims     []environ.Identity
	id         environ.Identity
	tuning     []snapshot.Fact
	cgroup     string
	role       role
	ours       bool // hangdump has started it
	bare       bool // its variables were cleared
}

// A tree is all processes of the node, in the order of their ids.
type tree []*process

func readTree(ctx context.Context) (tree, error) {
	stats, err := procfs.Processes(ctx)
	if err != nil {
		return nil, err
	}
	all := make(tree, len(stats))
	for i, s := range stats {
		all[i] = &process{pid: s.PID, stat: s, own: procfs.Process(s.PID).IsOwn(), details: details{id: environ.Identify("")}}
	}
	for _, p := range all {
		// A parent that is younger has taken over the id of the real one.
		if parent := all.find(p.stat.Parent); parent != nil && parent.stat.Start <= p.stat.Start && !parent.isBelow(p) {
			p.parent, parent.children = parent, append(parent.children, p)
		}
	}
	return all, ctx.Err()
}

func (t tree) find(pid int) *process {
	if i, ok := slices.BinarySearchFunc(t, pid, func(p *process, pid int) int { return p.pid - pid }); ok {
		return t[i]
	}
	return nil
}

// readDetails reads the environments, and settles the identities.
func (t tree) readDetails(ctx context.Context) {
	for i, r := range bounded.Each(ctx, bounded.Patience, t, func(p *process) (details, error) { return readDetails(p.pid, p.stat) }) {
		if t[i].err = r.Err; r.Err == nil {
			t[i].details = r.Value
		}
	}
	for _, p := range t {
		p.identify(ctx)
	}
}

func readDetails(pid int, s procfs.Stat) (details, error) {
	tid, err := procfs.LiveThread(pid, s)
	if err != nil {
		return details{}, err
	}
	dir := procfs.Thread(pid, tid)
	env, err := dir.Environment()
	if err != nil {
		return details{}, err
	}
	d := details{executable: procfs.Undeleted(dir.Link("exe")), cgroup: dir.Text("cgroup")}
	if known.IsInterpreter(d.executable) {
		d.role = roleOf(dir.Text("cmdline"), s.Forked)
	}
	if env.Overwritten() || d.role == spawned {
		env = cmp.Or(currentEnvironment(dir, tid, s), env)
	}
	d.claims, d.tuning = environ.Claims(env), env.Tuning()
	d.id, d.ours, d.bare = d.claims[0], env.Get(environ.NodeVariable) != "", env.Get("PATH") == ""
	return d, nil
}

// readMaps reads the maps that have not been read yet.
func (t tree) readMaps(ctx context.Context) {
	t = where(t, func(p *process) bool { return p.space == nil && p.err == nil })
	for i, r := range bounded.Each(ctx, bounded.Patience, t, readMaps) {
		if t[i].err = r.Err; r.Err == nil {
			t[i].space = r.Value
			t[i].mpi = slices.ContainsFunc(r.Value.Code(), func(m unwind.Mapping) bool { return known.IsMPILibrary(procfs.Undeleted(m.Path)) })
		}
	}
}

func readMaps(p *process) (*procfs.Maps, error) {
	tid, err := procfs.LiveThread(p.pid, p.stat)
	if err != nil {
		return nil, err
	}
	return procfs.Thread(p.pid, tid).Maps(p.stat.Layout)
}

func (p *process) ancestors() iter.Seq[*process] {
	return func(yield func(*process) bool) {
		for a := p.parent; a != nil && yield(a); {
			a = a.parent
		}
	}
}

// isBelow reports whether p is top or one of its descendants.
func (p *process) isBelow(top *process) bool {
	for a := p; a != nil; a = a.parent {
		if a == top {
			return true
		}
	}
	return false
}

// hasDescendant reports whether any process below p matches.
func (p *process) hasDescendant(matches func(*process) bool) bool {
	return slices.ContainsFunc(p.children, func(c *process) bool { return matches(c) || c.hasDescendant(matches) })
}

// launcher returns the nearest launcher above p, or nil.
func (p *process) launcher() *process {
	for a := range p.ancestors() {
		if a.isLauncher() {
			return a
		}
	}
	return nil
}

// names returns the kernel's short name, which is a script's own, and the executable's.
func (p *process) names() []string { return []string{p.stat.Name, filepath.Base(p.executable)} }

// isLauncher goes by name, unless the process is an application that happens to have one such as flux.
func (p *process) isLauncher() bool {
	if !slices.ContainsFunc(p.names(), known.IsLauncher) {
		return false
	}
	if p.stat.Forked && p.parent != nil && p.parent.stat.Name == p.stat.Name {
		return p.parent.isLauncher()
	}
	// Only mpirun and its like tell a process how many ranks its host has.
	numbered := p.id.Local > 0 && p.parent != nil && !p.parent.id.SameRank(p.id)
	return !p.mpi && !numbered || p.hasDescendant(func(d *process) bool { return d.id.Scheme != nil && !d.id.SameRank(p.id) })
}

func (p *process) isHangdump() bool {
	return p.ours || p.pid == os.Getpid() || strings.HasPrefix(filepath.Base(p.executable), "hangdump") && !p.mpi
}

// utilities run beside ranks or around them, and compute nothing.
var utilities = []string{
	"sh", "bash", "dash", "zsh", "ksh", "ksh93", "csh", "tcsh", "fish", "busybox", "coreutils",
	"time", "timeout", "sleep", "tee", "cat", "tail", "grep", "sed", "awk", "gawk", "mawk", "xargs", "flock", "watch", "top", "htop",
	"gdb", "strace", "ltrace", "perf", "nsys", "ncu", "rocprof", "nvidia-smi", "ssh",
	"unshare", "bwrap", "starter", "starter-suid", "squashfuse", "squashfuse_ll", "fuse-overlayfs", "sudo", "runuser",
	"pbs_demux", "res", // of PBS and LSF
}

func (p *process) isUtility() bool { return slices.Contains(utilities, filepath.Base(p.executable)) }

// isUnreadable reports whether the process exists and hides what it is.
func (p *process) isUnreadable() bool { return p.err != nil && !procfs.IsGone(p.err) }

func (p *process) isGone() bool { return procfs.IsGone(p.err) }

// arguments are used to tell worlds apart, and never recorded.
func (p *process) arguments(ctx context.Context) []string {
	line, _ := bounded.Call(ctx, bounded.Patience, func() ([]byte, error) { return procfs.Process(p.pid).Read("cmdline") })
	return strings.Split(string(line), "\x00")
}

// where returns the elements that match, as a new slice.
func where[S ~[]E, E any](all S, matches func(E) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(e E) bool { return !matches(e) })
}
