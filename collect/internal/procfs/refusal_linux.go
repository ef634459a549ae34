package procfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"hangdump/collect/snapshot"
)

// Absent explains a pid that is no process.
func Absent(pid int) snapshot.Missing {
	missing := Unreadable(pid, fs.ErrNotExist)
	if leader := Process(pid).Number("status", "Tgid"); leader != 0 && leader != pid {
		missing.Reason = fmt.Sprintf("%d is a thread of process %d; give that pid", pid, leader)
	}
	return missing
}

// Unreadable explains an error in reading a process, with the remedy if there is one.
func Unreadable(pid int, err error) snapshot.Missing {
	switch {
	case IsGone(err):
		return snapshot.Missing{Kind: snapshot.ProcessGone, Reason: fmt.Sprintf("process %d does not exist, or has ended; check the pid and the host", pid)}
	case errors.Is(err, fs.ErrPermission):
		cause, remedy := WhyRefused(Process(pid))
		return snapshot.Missing{Kind: snapshot.ProcessRefused, Reason: fmt.Sprintf("attaching is not permitted: %s; %s", cause, remedy)}
	default:
		return snapshot.Missing{Kind: snapshot.ProcessRefused, Reason: fmt.Sprintf("the process could not be read: %v", err)}
	}
}

// WhyRefused goes through the checks that ptrace(2) lists, in its order.
func WhyRefused(d Dir) (cause, remedy string) {
	if uids := d.Field("status", "Uid"); len(uids) > 0 && uids[0] != strconv.Itoa(os.Geteuid()) {
		return "the process belongs to another user (uid " + uids[0] + ")", "run hangdump as its owner"
	}
	if _, err := os.Readlink(d.Path("exe")); errors.Is(err, fs.ErrPermission) {
		return "the process is setuid, has capabilities or another group, or its executable is not readable",
			"run a plain, readable copy of the program, under the same group as hangdump"
	}
	if cause, remedy := Yama(YamaScope()); cause != "" {
		return cause, remedy
	}
	return "a seccomp filter or a security module forbids ptrace", "allow it there; for Docker, add --cap-add=SYS_PTRACE"
}

// YamaScope returns "" where the kernel has no Yama.
func YamaScope() string { return Dir("/proc/sys/kernel/yama").Text("ptrace_scope") }

// Yama says what a scope forbids, if anything.
func Yama(scope string) (cause, remedy string) {
	switch scope {
	case "", "0":
		return "", ""
	case "1":
		return "Yama (kernel.yama.ptrace_scope=1) lets only a process's ancestors attach",
			"have root run `sysctl kernel.yama.ptrace_scope=0` on each node, or start the ranks anew as in `mpirun hangdump permit -- PROGRAM`"
	case "2":
		return "Yama (kernel.yama.ptrace_scope=2) lets only root attach", "ask the administrator to run `sysctl kernel.yama.ptrace_scope=0` on each node"
	default:
		return "Yama (kernel.yama.ptrace_scope=" + scope + ") forbids all attaching", "ask the administrator to boot the node with 0 or 1"
	}
}
