package logs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

const (
	maxNames       = 1 << 20 // in one folder
	maxDescriptors = 4096    // that are looked at, of one rank
	maxOpenFiles   = 32      // that are read, of one rank
)

// A finder gathers the files that may be the logs of some ranks of one world.
type finder struct {
	Search
	files  []logFile
	index  map[string]int // into files, by name
	digest Digest         // has what could not be searched
}

// add returns the entry for a file's name. The first to be added stays.
func (f *finder) add(file logFile) *logFile {
	if f.index == nil {
		f.index = map[string]int{}
	}
	if _, ok := f.index[file.name]; !ok {
		f.index[file.name] = len(f.files)
		f.files = append(f.files, file)
	}
	return &f.files[f.index[file.name]]
}

// findOpen adds the files that the ranks write, and the launchers' output. It must
// come first, since a descriptor tells a file's rank better than its name does.
func (f *finder) findOpen(ctx context.Context) {
	since := f.Since
	var files []logFile
	for _, r := range bounded.Each(ctx, fileTimeout, f.Processes, func(p Process) ([]logFile, error) {
		fds, err := procfs.Process(p.PID).Numbers("fd")
		return p.written(fds[:min(len(fds), maxDescriptors)], since), err
	}) {
		files = append(files, r.Value...)
	}
	for _, pid := range f.Launchers {
		if !slices.ContainsFunc(f.Processes, func(p Process) bool { return p.PID == pid }) {
			files = append(files, Process{PID: pid, Rank: snapshot.NoRank}.written([]int{1, 2}, since)...)
		}
	}
	for _, file := range files {
		if first := f.add(file); first.rank != file.rank { // a file that several ranks write belongs to none
			first.rank = snapshot.NoRank
		}
	}
}

// written returns the possible logs among a process's descriptors. It touches none of the files.
func (p Process) written(fds []int, since time.Time) (files []logFile) {
	dir := procfs.Process(p.PID)
	for _, fd := range fds {
		link := "fd/" + strconv.Itoa(fd)
		name := dir.Link(link)
		if len(files) == maxOpenFiles || !mayBeLog(fd, name) {
			continue
		}
		// The link's own mode says how the file was opened.
		if info, err := os.Lstat(dir.Path(link)); err == nil && info.Mode()&0o200 != 0 {
			files = append(files, logFile{
				name: procfs.Undeleted(name), path: dir.Path(link), rank: p.Rank, since: since,
				follow: true, isLog: fd <= 2 || isLogName(name),
			})
		}
	}
	return files
}

// mayBeLog judges a descriptor by its number and its link.
func mayBeLog(fd int, link string) bool {
	under := func(folder string) bool { return strings.HasPrefix(link, folder) }
	switch {
	case fd == 0, !under("/"), under("/proc/"), under("/sys/"), under("/dev/") && !under("/dev/shm/"):
		return false
	case procfs.IsSharedMemory(link) && !isLogName(link):
		return false
	}
	return fd <= 2 || !isDataName(link)
}

// dataEndings are those of files that are never logs, and may be very many.
var dataEndings = []string{
	".nc", ".nc4", ".h5", ".hdf", ".hdf5", ".bp", ".bin", ".raw", ".npy", ".npz", ".pt", ".ckpt", ".chk", ".rst", ".vtk", ".vtu",
	".vti", ".grb", ".grib", ".png", ".gz", ".zst", ".tar", ".o", ".so", ".c", ".cpp", ".f90", ".py", ".sh", ".hangdump",
}

func isDataName(name string) bool { return slices.Contains(dataEndings, filepath.Ext(name)) }

// findByPattern adds the user's logs on this node, and says which patterns match. Files of
// no rank are added only if they are few: the collector reads the ones that it can see.
func (f *finder) findByPattern(ctx context.Context) (matched []snapshot.Event) {
	const few = 4
	glob := func(p Pattern) ([]string, error) { return filepath.Glob(p.Glob) }
	for i, r := range bounded.Each(ctx, fileTimeout, f.Patterns, glob) {
		pattern, paths := f.Patterns[i], r.Value
		if r.Err != nil {
			f.digest.skip(pattern.Glob, skipDead)
		} else if len(paths) > 0 {
			matched = append(matched, pattern.matched())
		}
		found := shortlist{}
		for _, path := range paths {
			rank := rankOfLog(path, f.Size)
			if f.Ranks.Contains(rank) || rank == snapshot.NoRank && len(paths) <= few {
				found.add(rank, path)
			}
		}
		picked, complete := found.pick()
		for _, file := range picked {
			entry := f.add(pattern.file(file.name, f.Size))
			entry.since, entry.isLog = time.Time{}, true // the user asked for it, however old
		}
		if !complete {
			f.digest.skip(pattern.Glob, skipMany)
		}
	}
	return matched
}

// A folder has a name to show, and a path to open.
type folder struct{ name, path string }

// workingFolders returns those of the ranks, each once.
func (s Search) workingFolders() (folders []folder) {
	if s.Folder != "" {
		folders = append(folders, folder{s.Folder, s.Folder})
	}
	for _, p := range s.Processes {
		dir := procfs.Process(p.PID)
		name := dir.Link("cwd")
		if name != "" && !slices.ContainsFunc(folders, func(f folder) bool { return f.name == name }) {
			folders = append(folders, folder{name, dir.Path("cwd")})
		}
	}
	return folders
}

// findInFolders adds the files in the ranks' working folders whose names carry their numbers.
func (f *finder) findInFolders(ctx context.Context) {
	if f.Ranks.IsZero() {
		return
	}
	folders := f.workingFolders()
	for i, r := range bounded.Each(ctx, 2*fileTimeout, folders, f.list) {
		dir := folders[i]
		if r.Err != nil {
			f.digest.skip(dir.name, skipByError(r.Err))
			continue
		}
		for _, file := range r.Value.files {
			file.name, file.path, file.since = dir.name+"/"+file.name, dir.path+"/"+file.name, f.Since
			f.add(file)
		}
		if !r.Value.complete {
			f.digest.skip(dir.name, skipMany)
		}
	}
}

// A listing is the ranks' likeliest logs in a folder, and whether those are all.
type listing struct {
	files    []logFile
	complete bool
}

func (s Search) list(f folder) (listing, error) {
	deadline := time.Now().Add(fileTimeout)
	fd, err := unix.Open(f.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return listing{}, err
	}
	dir := os.NewFile(uintptr(fd), f.name)
	defer dir.Close()
	found, reachedEnd := shortlist{}, false
	for seen := 0; !reachedEnd && seen < maxNames && time.Now().Before(deadline); {
		names, err := dir.Readdirnames(4096)
		seen, reachedEnd = seen+len(names), err != nil
		for _, name := range slices.DeleteFunc(names, isDataName) {
			if rank := rankOfLog(name, s.Size); s.Ranks.Contains(rank) {
				found.add(rank, name)
			}
		}
	}
	files, complete := found.pick()
	return listing{files, complete && reachedEnd}, nil
}
