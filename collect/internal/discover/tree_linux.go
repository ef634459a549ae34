package discover

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/environ"
	"hangdump/collect/internal/procfs"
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
	err error // why its details could not be read
}

// details are read only of the processes that may be ranks.
type details struct {
	executable string
	id         environ.Identity
	tuning     []snapshot.Fact
	space      *procfs.Maps // only if it has a rank
	ours       bool         // hangdump has started it
	mpi        bool         // it has an MPI library loaded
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

// readDetails reads the environments, and the maps of those that have a rank in
// the job. Without a job, any rank will do.
func (t tree) readDetails(ctx context.Context, job string) {
	for i, r := range bounded.Each(ctx, bounded.Patience, t, func(p *process) (details, error) { return readDetails(p.pid, p.stat, job) }) {
		if t[i].err = r.Err; r.Err == nil {
			t[i].details = r.Value
		}
	}
}

func readDetails(pid int, s procfs.Stat, job string) (details, error) {
	tid, err := procfs.LiveThread(pid, s)
	if err != nil {
		return details{}, err
	}
	dir := procfs.Thread(pid, tid)
	env, err := dir.Environment()
	if err != nil {
		return details{}, err
	}
	d := details{executable: procfs.Undeleted(dir.Link("exe")), id: environ.Identify(env), tuning: env.Tuning(), ours: env.Get(environ.NodeVariable) != ""}
	if d.id.Scheme == nil || job != "" && d.id.Job != job {
		return d, nil
	}
	if d.space, err = dir.Maps(s.Layout); err != nil {
		return details{}, err
	}
	for _, m := range d.space.Code() {
		d.mpi = d.mpi || known.IsMPILibrary(procfs.Undeleted(m.Path))
	}
	return d, nil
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

func (p *process) isLauncher() bool { return slices.ContainsFunc(p.names(), known.IsLauncher) }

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
