package procfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/environ"
	"hangdump/collect/snapshot"
)

// A Dir is /proc/PID or /proc/PID/task/TID. Its few files that are read for
// every thread in every sample are parsed here, at a fraction of the cost of a
// general parser.
type Dir string

// Process returns the folder of a process, or of a thread by its id alone.
func Process(pid int) Dir { return Dir("/proc/" + strconv.Itoa(pid)) }

// Thread returns the folder of one thread of a process.
func Thread(pid, tid int) Dir {
	return Process(pid) + Dir("/task/"+strconv.Itoa(tid))
}

// Path returns the path of a file in the folder.
func (d Dir) Path(name string) string { return string(d) + "/" + name }

// Read is os.ReadFile without the calls that it spends on polling and sizing.
func (d Dir) Read(name string) ([]byte, error) {
	return d.readInto(make([]byte, 0, 512), name)
}

func (d Dir) readInto(data []byte, name string) ([]byte, error) {
	fd, err := unix.Open(d.Path(name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	for {
		if len(data) == cap(data) {
			data = slices.Grow(data, 3*len(data)+1)
		}
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
}

// Text returns a small file's contents, or "" if it cannot be read.
func (d Dir) Text(name string) string {
	data, _ := d.Read(name)
	return strings.TrimSpace(string(data))
}

// Link reads one of the kernel's links, which never touches the file behind it.
func (d Dir) Link(name string) string {
	target, _ := os.Readlink(d.Path(name))
	return target
}

// Field returns the words after "key:" in a file such as status or fdinfo.
func (d Dir) Field(name, key string) []string {
	for line := range strings.Lines(d.Text(name)) {
		if rest, ok := strings.CutPrefix(line, key+":"); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}

// Number returns the last number after "key:", or 0.
func (d Dir) Number(name, key string) int {
	words := d.Field(name, key)
	if len(words) == 0 {
		return 0
	}
	n, _ := strconv.Atoi(words[len(words)-1])
	return n
}

// Mask returns the bits after "key:" in status, such as a set of signals, or 0.
func (d Dir) Mask(key string) uint64 {
	bits, _ := strconv.ParseUint(strings.Join(d.Field("status", key), ""), 16, 64)
	return bits
}

// Environment returns the variables that the process was started with.
func (d Dir) Environment() (environ.Variables, error) {
	data, err := d.readInto(make([]byte, 0, 16<<10), "environ")
	return environ.Parse(data), err
}

// Numbers lists the entries of a folder that are numbers, in order.
func (d Dir) Numbers(name string) ([]int, error) {
	folder, err := os.Open(d.Path(name))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// IsGone reports whether an error means that the process or thread has ended.
func IsGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}

// A Stat is the part of proc_pid_stat(5) that matters here.
type Stat struct {
	PID      int
	Name     string
	State    snapshot.State
	Parent   int
	Forked   bool   // it has not called exec since it was forked
	CPU      uint32 // in ticks
	User     uint32 // the part of CPU that was spent outside the kernel
	Children uint32 // the ticks of the children that it has waited for
	Threads  int
	Start    uint64
	Layout   Layout
}

// A Layout changes when a process maps or unmaps something, or calls exec.
type Layout struct{ size, stack uint64 }

// Stat reads the file stat.
func (d Dir) Stat() (Stat, error) {
	data, err := d.Read("stat")
	if err != nil {
		return Stat{}, err
	}
	return parseStat(data)
}

// Processes returns the processes of the node, in the order of their ids.
func Processes(ctx context.Context) (all []Stat, err error) {
	pids, err := Dir("/proc").Numbers(".")
	if err != nil {
		return nil, err
	}
	for _, r := range bounded.Each(ctx, bounded.Patience, pids, func(pid int) (Stat, error) { return Process(pid).Stat() }) {
		if r.Err == nil {
			all = append(all, r.Value)
		}
	}
	return all, ctx.Err()
}

func parseStat(data []byte) (Stat, error) {
	// The name may hold anything, brackets and newlines too.
	open, end := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	fields := strings.Fields(string(data[end+1:]))
	if open < 0 || end < open || len(fields) < 26 {
		return Stat{}, fmt.Errorf("unexpected contents of stat: %.80q", data)
	}
	field := func(number int) uint64 { // as the manual counts them
		n, _ := strconv.ParseUint(fields[number-3], 10, 64)
		return n
	}
	const exiting, forkedWithoutExec = 0x4, 0x40 // PF_EXITING, PF_FORKNOEXEC
	state := states[fields[0]]
	if field(9)&exiting != 0 {
		state = snapshot.Zombie // freeing much memory takes seconds, in which nothing can be read
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data[:open])))
	return Stat{
		PID:      pid,
		Name:     string(data[open+1 : end]),
		State:    state,
		Parent:   int(field(4)),
		Forked:   field(9)&forkedWithoutExec != 0,
		CPU:      uint32(field(14) + field(15)),
		User:     uint32(field(14)),
		Children: uint32(field(16) + field(17)),
		Threads:  int(field(20)),
		Start:    field(22),
		Layout:   Layout{size: field(23), stack: field(28)},
	}, nil
}

var states = map[string]snapshot.State{
	"R": snapshot.Running,
	"S": snapshot.Sleeping,
	"D": snapshot.Uninterruptible,
	"I": snapshot.Uninterruptible, // a wait that is left out of the load average, as Lustre's are
	"T": snapshot.Stopped,
	"t": snapshot.Traced,
	"Z": snapshot.Zombie,
	"X": snapshot.Zombie,
}

// LiveThread returns a thread through which the process's memory can be read.
// That is the main one, unless it has ended before the others.
func LiveThread(pid int, main Stat) (int, error) {
	if main.State != snapshot.Zombie {
		return pid, nil
	}
	tids, _ := Process(pid).Numbers("task")
	for _, tid := range tids {
		if s, err := Thread(pid, tid).Stat(); err == nil && s.State != snapshot.Zombie {
			return tid, nil
		}
	}
	return 0, unix.ESRCH
}

// Frozen reports whether a process's control group is frozen, which its
// threads' states do not show.
func Frozen(d Dir) bool {
	const groups = Dir("/sys/fs/cgroup")
	for line := range strings.Lines(d.Text("cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		switch controller, group := parts[1], parts[2]; controller {
		case "":
			events := groups.Text(group+"/cgroup.events") + groups.Text("unified"+group+"/cgroup.events")
			if strings.Contains(events, "frozen 1") {
				return true
			}
		case "freezer":
			if groups.Text("freezer"+group+"/freezer.state") == "FROZEN" {
				return true
			}
		}
	}
	return false
}

// IsOwn reports whether the process runs as the caller's user.
func (d Dir) IsOwn() bool {
	var folder unix.Stat_t
	return unix.Stat(string(d), &folder) == nil && int(folder.Uid) == os.Geteuid()
}
