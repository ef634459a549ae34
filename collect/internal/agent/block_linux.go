package agent

import (
	"bytes"
	"context"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// findBlocks says what each sleeping thread waits for. It reads only /proc and
// the rank's memory, never the file in question, whose mount may be dead.
func findBlocks(ctx context.Context, samples []*sample) {
	sockets := sync.OnceValues(procfs.TCPSockets)
	var sleepers []sleeper
	for _, ps := range samples {
		for _, th := range ps.threads {
			if th.state == snapshot.Uninterruptible || th.state == snapshot.Sleeping && th.entry.Asleep {
				sleepers = append(sleepers, sleeper{th, ps, procfs.Thread(ps.pid, th.tid), sockets})
			}
		}
	}
	for i, r := range bounded.Each(ctx, bounded.Patience, sleepers, func(s sleeper) (*snapshot.Block, error) { return s.find(), nil }) {
		sleepers[i].block = r.Value
	}
}

type sleeper struct {
	*thread
	sample  *sample
	dir     procfs.Dir
	sockets func() (map[uint64]procfs.Socket, error)
}

func (s sleeper) find() *snapshot.Block {
	call, args := callOf(s.entry), s.entry.Args
	// A timed call that was once stopped goes on under another number, with its arguments.
	if s.entry.Number == unix.SYS_RESTART_SYSCALL && s.stack != nil && len(s.stack.Frames) > 0 {
		call = systemCalls[unix.SYS_FUTEX]
		if strings.HasSuffix(s.stack.Frames[0].Raw, "poll") {
			call = systemCall{name: "poll", object: pollSet}
		}
	}
	var b snapshot.Block
	switch call.object {
	case descriptor:
		b = s.onDescriptor(int32(args[0]))
	case path:
		b = s.onPath(unix.AT_FDCWD, args[0])
	case pathAt:
		b = s.onPath(int32(args[0]), args[1])
	case pollSet:
		if fd, ok := s.word(args[0]); ok && args[1] == 1 {
			b = s.onDescriptor(fd)
		}
	case fileLock:
		b = s.onFileLock(call.name, int32(args[0]), args[1])
	case child:
		b = s.onChild(call.name, args)
	case futex:
		b = s.onMutex(args[0])
	case nothing:
	}
	// Outside any call, a thread sleeps only for a page of memory.
	if b.Kind == "" && (s.state == snapshot.Uninterruptible || s.entry.Number < 0) {
		b.Kind = snapshot.OnKernel
	}
	if b.Kind == "" {
		return nil
	}
	b.Syscall, b.Kernel = call.name, s.dir.Text("wchan")
	if b.Kernel == "0" {
		b.Kernel = ""
	}
	return &b
}

func (s sleeper) word(address uint64) (int32, bool) {
	var data [4]byte
	_, err := procfs.Memory(s.tid).ReadAt(data[:], int64(address))
	return int32(binary.NativeEndian.Uint32(data[:])), err == nil
}

func (s sleeper) onDescriptor(fd int32) snapshot.Block {
	name := strconv.Itoa(int(fd))
	b := snapshot.Block{Path: s.dir.Link("fd/" + name)}
	inode, isSocket := procfs.SocketInode(b.Path)
	switch {
	case strings.HasPrefix(b.Path, "/"):
		b.Kind = snapshot.OnFile
		b.Mount, b.FileSystem = s.dir.Mounts().ByID(s.dir.Number("fdinfo/"+name, "mnt_id"))
		if s.sleepsOnFIFO() {
			b.Kind = snapshot.OnPipe
		}
	case strings.HasPrefix(b.Path, "pipe:"):
		b.Kind = snapshot.OnPipe
	case isSocket:
		b.Kind = snapshot.OnSocket
		if all, _ := s.sockets(); all[inode].Remote.IsValid() {
			b.Path = all[inode].Remote.String()
		}
	default:
		return snapshot.Block{} // an eventfd or the like, on which libraries' helpers idle
	}
	if terminal := strings.HasPrefix(b.Path, "/dev/"); fd == 0 && (b.Kind != snapshot.OnFile || terminal) {
		return snapshot.Block{Kind: snapshot.OnStdin, Path: b.Path}
	}
	return b
}

// sleepsOnFIFO tells a named pipe by where the thread sleeps, since stat could block.
func (s sleeper) sleepsOnFIFO() bool {
	function := s.dir.Text("wchan")
	return strings.Contains(function, "pipe_") || strings.HasPrefix(function, "fifo_") || function == "wait_for_partner"
}

func (s sleeper) onPath(folder int32, address uint64) snapshot.Block {
	data := make([]byte, unix.PathMax)
	n, _ := procfs.Memory(s.tid).ReadAt(data, int64(address))
	text, _, ended := bytes.Cut(data[:n], []byte{0})
	// Had the thread woken, the memory could hold anything by now.
	if now, _ := s.dir.Syscall(); !ended || now != s.entry {
		return snapshot.Block{}
	}
	if len(text) == 0 { // AT_EMPTY_PATH, which is how fstat is often made
		return s.onDescriptor(folder)
	}
	b := snapshot.Block{Kind: snapshot.OnFile, Path: string(text)}
	if base := "fd/" + strconv.Itoa(int(folder)); !filepath.IsAbs(b.Path) {
		if folder == unix.AT_FDCWD {
			base = "cwd"
		}
		b.Path = filepath.Join(s.dir.Link(base), b.Path)
	}
	b.Mount, b.FileSystem = s.dir.Mounts().ByPath(s.dir.Path("root"), b.Path)
	if s.sleepsOnFIFO() {
		b.Kind = snapshot.OnPipe
	}
	return b
}

func (s sleeper) onFileLock(call string, fd int32, command uint64) snapshot.Block {
	b := s.onDescriptor(fd)
	if b.Kind == "" || call == "fcntl" && command != unix.F_SETLKW && command != unix.F_OFD_SETLKW {
		return b
	}
	b.Kind = snapshot.OnFileLock
	inode := s.dir.Number("fdinfo/"+strconv.Itoa(int(fd)), "ino")
	b.Owner = procfs.LockOwner(s.sample.pid, inode)
	if b.Owner != 0 {
		b.OwnerName = procfs.Process(b.Owner).Text("comm")
	}
	return b
}

func (s sleeper) onChild(call string, args [6]uint64) snapshot.Block {
	awaited := int(int32(args[0]))
	if call == "waitid" {
		awaited = 0
		if args[0] == unix.P_PID {
			awaited = int(int32(args[1]))
		}
	}
	var children []int
	for _, th := range s.sample.threads {
		for word := range strings.FieldsSeq(procfs.Thread(s.sample.pid, th.tid).Text("children")) {
			if pid, _ := strconv.Atoi(word); awaited <= 0 || s.knowsAs(procfs.Process(pid)) == awaited {
				children = append(children, pid)
			}
		}
	}
	// Some kernels list no children. The argument is a pid of this namespace if its parent fits.
	if named, err := procfs.Process(awaited).Stat(); len(children) == 0 && err == nil && named.Parent == s.sample.pid {
		children = []int{awaited}
	}
	b := snapshot.Block{Kind: snapshot.OnChild}
	if len(children) == 1 {
		b.Owner, b.OwnerName = children[0], procfs.Process(children[0]).Text("comm")
	}
	return b
}

// knowsAs returns the id that another thread or process has in the sleeper's pid namespace.
func (s sleeper) knowsAs(other procfs.Dir) int {
	own, ids := s.dir.Field("status", "NSpid"), other.Field("status", "NSpid")
	if len(own) == 0 || len(own) > len(ids) {
		return other.Number("status", "Pid")
	}
	id, _ := strconv.Atoi(ids[len(own)-1])
	return id
}

// onMutex reads the owner out of a pthread_mutex_t, whose first word is the
// futex. Other futexes look alike, so the stack must show that it is a mutex.
func (s sleeper) onMutex(address uint64) snapshot.Block {
	if s.stack == nil {
		return snapshot.Block{}
	}
	const depth, ownerOffset = 6, 8
	locks := func(name string) bool { return strings.Contains(name, "pthread_mutex_") || name == "mtx_lock" }
	frames := s.stack.Frames[:min(depth, len(s.stack.Frames))]
	if !slices.ContainsFunc(frames, func(f *snapshot.Frame) bool { return locks(f.Raw) || locks(f.Callee) }) {
		return snapshot.Block{}
	}
	b := snapshot.Block{Kind: snapshot.OnMutex}
	owner, _ := s.word(address + ownerOffset)
	if now, _ := s.dir.Syscall(); owner <= 0 || now != s.entry {
		return b
	}
	nested := len(s.dir.Field("status", "NSpid")) > 1
	for _, th := range s.sample.threads {
		if !nested && th.tid == int(owner) || nested && s.knowsAs(procfs.Thread(s.sample.pid, th.tid)) == int(owner) {
			b.Owner, b.OwnerName = th.tid, th.name
		}
	}
	return b
}
