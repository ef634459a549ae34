package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/text"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// The bounds on the search for last words, on one node.
const (
	logPatience  = time.Second     // for one file or folder
	logTimeLimit = 3 * time.Second // for all
	mostNames    = 1 << 20         // in one folder
	mostOpen     = 4096            // descriptors of one rank
	mostHeld     = 32              // open files of one rank
	mostFound    = 12              // files of one rank, in a folder or by a pattern
	mostErrors   = 32              // distinct lines that a node sends

	// clockSlack allows for a file server's clock.
	clockSlack = 5 * time.Second
)

// A logFile is a file that may hold last words.
type logFile struct {
	name, path string // to show, and to open
	rank       int    // or NoRank, if several write to it
	held       bool   // path is a descriptor's link
	since      time.Time
	// likely says that it is meant to be a log, so that the report tells if it is skipped.
	likely bool
}

// A logHunt is the search for the logs of some ranks of one world.
type logHunt struct {
	LogSearch
	files   []logFile
	words   text.Tails
	matched []snapshot.Fact
}

// SearchLogs returns the last words of ranks that have left.
func SearchLogs(ctx context.Context, search LogSearch) *snapshot.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, logTimeLimit)
	defer cancel()
	h := &logHunt{LogSearch: search}
	h.Since = h.Since.Add(-clockSlack)
	h.searchFolders(ctx, []logFile{{name: search.Folder, path: search.Folder}})
	return &snapshot.Snapshot{Events: h.read(ctx)}
}

// lastWords reads the logs of one world's ranks, and the output of the launchers above them.
func lastWords(ctx context.Context, search LogSearch, targets []*target, launchers []int) ([]snapshot.Event, []snapshot.Fact) {
	ctx, cancel := context.WithTimeout(ctx, logTimeLimit)
	defer cancel()
	h := &logHunt{LogSearch: search}
	h.World, h.Size, h.Since = targets[0].world, targets[0].size, began(targets).Add(-clockSlack)
	var ranks []int
	var folders []logFile
	for _, t := range targets {
		ranks = append(ranks, t.rank)
		dir := procfs.Process(t.pid)
		if name := dir.Link("cwd"); name != "" && !slices.ContainsFunc(folders, func(f logFile) bool { return f.name == name }) {
			folders = append(folders, logFile{name: name, path: dir.Path("cwd")})
		}
	}
	h.Ranks = ranges.Of(ranks...)
	since := h.Since

	for _, r := range bounded.Each(ctx, logPatience, targets, func(t *target) ([]logFile, error) {
		fds, err := procfs.Process(t.pid).Numbers("fd")
		return heldBy(t.pid, t.rank, fds[:min(len(fds), mostOpen)], since), err
	}) {
		h.files = append(h.files, r.Value...)
	}
	for _, pid := range launchers {
		if !slices.ContainsFunc(targets, func(t *target) bool { return t.pid == pid }) {
			h.files = append(h.files, heldBy(pid, snapshot.NoRank, []int{1, 2}, since)...)
		}
	}
	h.searchGlobs(ctx)
	if !h.Ranks.IsZero() {
		h.searchFolders(ctx, folders)
	}
	return h.read(ctx), h.matched
}

// began returns when the first of the processes started.
func began(targets []*target) time.Time {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // a valid clock cannot fail
	first := slices.MinFunc(targets, func(a, b *target) int { return cmp.Compare(a.start, b.start) })
	return time.Now().Add(time.Duration(first.start)*snapshot.Tick - time.Duration(uptime.Nano()))
}

// heldBy returns the files that a process has open for writing. It touches none of them.
func heldBy(pid, rank int, fds []int, since time.Time) (files []logFile) {
	dir := procfs.Process(pid)
	for _, fd := range fds {
		link := "fd/" + strconv.Itoa(fd)
		name := dir.Link(link)
		if fd == 0 || !strings.HasPrefix(name, "/") || procfs.IsSharedMemory(name) && !text.IsLogName(name) || fd > 2 && isDataName(name) || isKernelFile(name) {
			continue
		}
		// The link's own mode says how the file was opened.
		if info, err := os.Lstat(dir.Path(link)); err == nil && info.Mode()&0o200 != 0 && len(files) < mostHeld {
			files = append(files, logFile{name: procfs.Undeleted(name), path: dir.Path(link), rank: rank, held: true, since: since, likely: fd <= 2 || text.IsLogName(name)})
		}
	}
	return files
}

func isKernelFile(path string) bool {
	return strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/sys/") || strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
}

// dataEndings are those of files that are never logs, and may be very many.
var dataEndings = []string{
	".nc", ".nc4", ".h5", ".hdf", ".hdf5", ".bp", ".bin", ".raw", ".npy", ".npz", ".pt", ".ckpt", ".chk", ".rst", ".vtk", ".vtu", ".vti",
	".grb", ".grib", ".png", ".gz", ".zst", ".tar", ".o", ".so", ".c", ".cpp", ".f90", ".py", ".sh", ".hangdump",
}

func isDataName(name string) bool { return slices.Contains(dataEndings, filepath.Ext(name)) }

// searchGlobs finds the user's logs on this node. Those that are no rank's are
// read here only if they are few: the collector reads the ones that it can see.
func (h *logHunt) searchGlobs(ctx context.Context) {
	const few = 4
	for i, r := range bounded.Each(ctx, logPatience, h.Globs, filepath.Glob) {
		if r.Err != nil {
			h.words.Add(text.Skipped(h.Globs[i], text.SkipDead))
		} else if len(r.Value) > 0 {
			h.matched = append(h.matched, snapshot.Fact{Name: Matched(h.Globs[i])})
		}
		found := shortlist{}
		for _, path := range r.Value {
			if rank := text.RankOfLog(path, h.Size); h.Ranks.Contains(rank) || rank == snapshot.NoRank && len(r.Value) <= few {
				found.add(rank, path)
			}
		}
		if !found.pick(func(rank int, path string, _ bool) {
			// A link that is named outright is meant to be followed.
			h.files = append(h.files, logFile{name: path, path: path, rank: rank, likely: true, held: path == h.Globs[i]})
		}) {
			h.words.Add(text.Skipped(h.Globs[i], text.SkipMany))
		}
	}
}

func (h *logHunt) searchFolders(ctx context.Context, folders []logFile) {
	type listing struct {
		files shortlist
		whole bool
	}
	ranks, size := h.Ranks, h.Size
	for i, r := range bounded.Each(ctx, 2*logPatience, folders, func(folder logFile) (found listing, err error) {
		found.files = shortlist{}
		deadline := time.Now().Add(logPatience)
		fd, err := unix.Open(folder.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return found, err
		}
		dir := os.NewFile(uintptr(fd), folder.name)
		defer dir.Close()
		for seen := 0; err == nil && seen < mostNames && time.Now().Before(deadline); {
			var names []string
			names, err = dir.Readdirnames(4096)
			seen += len(names)
			for _, name := range names {
				if isDataName(name) {
					continue
				}
				if rank := text.RankOfLog(name, size); ranks.Contains(rank) {
					found.files.add(rank, name)
				}
			}
		}
		found.whole = err != nil
		return found, nil
	}) {
		folder := folders[i]
		if r.Err != nil {
			h.words.Add(skipped(folder.name, r.Err))
		} else if !r.Value.files.pick(func(rank int, name string, isLog bool) {
			h.files = append(h.files, logFile{name: folder.name + "/" + name, path: folder.path + "/" + name, rank: rank, since: h.Since, likely: isLog})
		}) || !r.Value.whole {
			h.words.Add(text.Skipped(folder.name, text.SkipMany))
		}
	}
}

func (h *logHunt) read(ctx context.Context) []snapshot.Event {
	// A descriptor knows better than a name, and comes first. What several hold is no one's.
	var files []logFile
	index := map[string]int{}
	for _, file := range h.files {
		if i, ok := index[file.name]; !ok {
			index[file.name], files = len(files), append(files, file)
		} else if first := &files[i]; file.held && !file.since.IsZero() && first.rank != file.rank {
			first.rank = snapshot.NoRank
		} else if file.since.IsZero() {
			first.since, first.likely = file.since, true
		}
	}
	for i, r := range bounded.Each(ctx, logPatience, files, logFile.tail) {
		if r.Err == nil {
			h.words.Add(r.Value)
		} else if files[i].likely || !errors.Is(r.Err, fs.ErrPermission) {
			h.words.Add(skipped(files[i].name, r.Err))
		}
	}
	return h.words.Events(h.World, mostErrors)
}

func skipped(name string, err error) text.Tail {
	switch errno, ok := errors.AsType[unix.Errno](err); {
	case procfs.IsGone(err):
		return text.Tail{}
	case errors.Is(err, context.DeadlineExceeded):
		return text.Skipped(name, "passed over: the time for logs was up")
	case ok:
		return text.Skipped(name, fmt.Sprint("passed over: ", errno))
	}
	return text.Skipped(name, text.SkipDead)
}

// tail opens the file only once it is known to be regular: opening a pipe or a
// device can block, or change what the job reads.
func (f logFile) tail() (text.Tail, error) {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !f.held {
		flags |= unix.O_NOFOLLOW
	}
	handle, err := unix.Open(f.path, flags, 0)
	if err != nil {
		return text.Tail{}, err
	}
	defer unix.Close(handle)
	var info unix.Stat_t
	if err := unix.Fstat(handle, &info); err != nil {
		return text.Tail{}, err
	}
	switch kind := info.Mode & unix.S_IFMT; {
	case kind != unix.S_IFREG && !f.likely, kind == unix.S_IFDIR:
		return text.Tail{}, nil
	case kind == unix.S_IFLNK:
		return text.Skipped(f.name, text.SkipLink), nil
	case kind != unix.S_IFREG:
		return text.Skipped(f.name, text.SkipIrregular), nil
	case info.Size == 0, time.Unix(info.Mtim.Unix()).Before(f.since):
		return text.Tail{}, nil
	}
	file, err := procfs.OpenRegular("/proc/self/fd/"+strconv.Itoa(handle), 0)
	if err != nil {
		return text.Tail{}, err
	}
	defer file.Close()
	tail, err := text.TailOf(f.name, file, info.Size, f.rank)
	if !f.likely {
		tail = tail.Quiet()
	}
	return tail, err
}
