package agent

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
)

// callOf returns what is known of the system call, which may be nothing.
func callOf(e procfs.Syscall) systemCall {
	if !e.Asleep {
		return systemCall{}
	}
	if call, ok := systemCalls[e.Number]; ok {
		return call
	}
	return olderSystemCalls[e.Number]
}

// A systemCall is one in which a thread can sleep.
type systemCall struct {
	name   string
	object object
	stop   stopEffect
}

// object says where a call's arguments name what it waits for.
type object uint8

const (
	nothing    object = iota
	descriptor        // the first argument
	path              // the first argument
	pathAt            // a folder's descriptor, then a path
	pollSet           // an array of descriptors, then its length
	fileLock          // a descriptor to lock
	child
	futex
)

// stopEffect says what a stop does to a thread that sleeps in a call.
type stopEffect uint8

const (
	harmful    stopEffect = iota // a short count, a failed open, or not known
	interrupts                   // the call returns EINTR, having done nothing
	harmless                     // the kernel restarts the call, with what is left of its timeout
)

// effectOfStop says what a stop would do to a thread that sleeps at an entry.
func effectOfStop(thread procfs.Dir, entry procfs.Syscall) stopEffect {
	call := callOf(entry)
	waitsForAll := entry.Number == unix.SYS_RECVFROM && entry.Args[3]&unix.MSG_WAITALL != 0 ||
		entry.Number == unix.SYS_RECVMSG && entry.Args[2]&unix.MSG_WAITALL != 0
	switch {
	case entry.Number < 0: // it waits for a page, or is stopped, outside any call
		return harmless
	case waitsForAll:
		return harmful
	case call.object != descriptor || call.stop == harmful:
		return call.stop
	}
	switch link := thread.Link("fd/" + strconv.Itoa(int(int32(entry.Args[0])))); {
	case strings.HasPrefix(link, "pipe:"):
		return harmless // a reader sleeps only while it has got nothing
	case strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "/dev/"):
		return harmful // a file system may fail the call, or never let the thread reach its stop
	default:
		return interrupts
	}
}

var systemCalls = map[int]systemCall{
	unix.SYS_READ:      {"read", descriptor, interrupts},
	unix.SYS_READV:     {"readv", descriptor, interrupts},
	unix.SYS_RECVFROM:  {"recvfrom", descriptor, interrupts},
	unix.SYS_RECVMSG:   {"recvmsg", descriptor, interrupts},
	unix.SYS_ACCEPT:    {"accept", descriptor, interrupts},
	unix.SYS_ACCEPT4:   {"accept4", descriptor, interrupts},
	unix.SYS_CONNECT:   {"connect", descriptor, harmful},
	unix.SYS_PREAD64:   {"pread64", descriptor, harmful},
	unix.SYS_PREADV:    {"preadv", descriptor, harmful},
	unix.SYS_WRITE:     {"write", descriptor, harmful},
	unix.SYS_WRITEV:    {"writev", descriptor, harmful},
	unix.SYS_PWRITE64:  {"pwrite64", descriptor, harmful},
	unix.SYS_PWRITEV:   {"pwritev", descriptor, harmful},
	unix.SYS_SENDTO:    {"sendto", descriptor, harmful},
	unix.SYS_SENDMSG:   {"sendmsg", descriptor, harmful},
	unix.SYS_SENDFILE:  {"sendfile", descriptor, harmful},
	unix.SYS_FSYNC:     {"fsync", descriptor, harmful},
	unix.SYS_FDATASYNC: {"fdatasync", descriptor, harmful},
	unix.SYS_FTRUNCATE: {"ftruncate", descriptor, harmful},
	unix.SYS_FALLOCATE: {"fallocate", descriptor, harmful},
	unix.SYS_FSTAT:     {"fstat", descriptor, harmful},
	unix.SYS_FSTATFS:   {"fstatfs", descriptor, harmful},
	unix.SYS_LSEEK:     {"lseek", descriptor, harmful},
	unix.SYS_IOCTL:     {"ioctl", descriptor, harmful},

	unix.SYS_GETDENTS64: {"getdents64", descriptor, harmful},
	unix.SYS_CLOSE:      {"close", nothing, harmful}, // its descriptor is free already

	unix.SYS_OPENAT:     {"openat", pathAt, harmful},
	unix.SYS_OPENAT2:    {"openat2", pathAt, harmful},
	unix.SYS_NEWFSTATAT: {"newfstatat", pathAt, harmful},
	unix.SYS_STATX:      {"statx", pathAt, harmful},
	unix.SYS_FACCESSAT:  {"faccessat", pathAt, harmful},
	unix.SYS_FACCESSAT2: {"faccessat2", pathAt, harmful},
	unix.SYS_MKDIRAT:    {"mkdirat", pathAt, harmful},
	unix.SYS_UNLINKAT:   {"unlinkat", pathAt, harmful},
	unix.SYS_RENAMEAT:   {"renameat", pathAt, harmful},
	unix.SYS_RENAMEAT2:  {"renameat2", pathAt, harmful},
	unix.SYS_READLINKAT: {"readlinkat", pathAt, harmful},
	unix.SYS_STATFS:     {"statfs", path, harmful},
	unix.SYS_TRUNCATE:   {"truncate", path, harmful},
	unix.SYS_CHDIR:      {"chdir", path, harmful},
	unix.SYS_EXECVE:     {"execve", path, harmful},

	unix.SYS_FLOCK:  {"flock", fileLock, interrupts},
	unix.SYS_FCNTL:  {"fcntl", fileLock, interrupts},
	unix.SYS_WAIT4:  {"wait4", child, harmless},
	unix.SYS_WAITID: {"waitid", child, harmless},
	unix.SYS_FUTEX:  {"futex", futex, harmless},
	unix.SYS_PPOLL:  {"ppoll", pollSet, harmless},

	unix.SYS_PSELECT6:        {"pselect6", nothing, harmless},
	unix.SYS_NANOSLEEP:       {"nanosleep", nothing, harmless},
	unix.SYS_CLOCK_NANOSLEEP: {"clock_nanosleep", nothing, harmless},
	unix.SYS_RT_SIGSUSPEND:   {"rt_sigsuspend", nothing, harmless},
	unix.SYS_RESTART_SYSCALL: {"restart_syscall", nothing, harmless},
	unix.SYS_SCHED_YIELD:     {"sched_yield", nothing, harmless},
	unix.SYS_EPOLL_PWAIT:     {"epoll_pwait", nothing, interrupts},
	unix.SYS_EPOLL_PWAIT2:    {"epoll_pwait2", nothing, interrupts},
	unix.SYS_RT_SIGTIMEDWAIT: {"rt_sigtimedwait", nothing, interrupts},
	unix.SYS_SEMTIMEDOP:      {"semtimedop", nothing, interrupts},
}
