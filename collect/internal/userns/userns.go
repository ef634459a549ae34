// Package userns opens a file from within another process's user namespace.
//
// A rootless container's image is a FUSE mount, which the kernel closes to every
// process outside that namespace, even the owner's. A process with threads cannot
// enter one, so nsenter starts a copy of this program there, which hands the open
// file back. Such a file can be read, but refuses stat.
package userns

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command is the first argument with which the copy is started. It must then call Serve.
const Command = "agent"

// requestPrefix begins the second, and the path follows.
const requestPrefix = "open:"

// The copy's descriptors: a socket to answer on, and its own binary, whose path may be gone.
const socketFD, binaryFD = 3, 4

// Differs reports whether a process is in another user namespace than this one.
func Differs(pid int) bool {
	own, err1 := os.Readlink("/proc/self/ns/user")
	other, err2 := os.Readlink(fmt.Sprintf("/proc/%d/ns/user", pid))
	return err1 == nil && err2 == nil && own != other
}

// Open opens a regular file, as the same user, from within the user namespace of a process.
func Open(ctx context.Context, pid int, path string) (*os.File, error) {
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	syscall.ForkLock.RLock()
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err == nil {
		unix.CloseOnExec(sockets[0])
		unix.CloseOnExec(sockets[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	defer unix.Close(sockets[0])
	theirs := os.NewFile(uintptr(sockets[1]), "socket")
	defer theirs.Close()

	helper := exec.CommandContext(ctx, "nsenter", "--target", strconv.Itoa(pid), "--user", "--preserve-credentials",
		"--", fmt.Sprint("/proc/self/fd/", binaryFD), Command, requestPrefix+path)
	helper.ExtraFiles = []*os.File{theirs, binary}
	if complaint, err := helper.CombinedOutput(); err != nil {
		if complaint = bytes.TrimSpace(complaint); len(complaint) > 0 {
			err = fmt.Errorf("%.200s", complaint)
		}
		return nil, err
	}
	return receive(sockets[0], path)
}

func receive(socket int, path string) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_DONTWAIT)
	if err != nil {
		return nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	for _, message := range messages {
		if fds, _ := unix.ParseUnixRights(&message); len(fds) == 1 {
			unix.CloseOnExec(fds[0])
			return os.NewFile(uintptr(fds[0]), path), nil
		}
	}
	return nil, errors.New("no file came back")
}

// Serve does the copy's work, and reports whether the argument asked for that.
func Serve(argument string) (asked bool, err error) {
	path, asked := strings.CutPrefix(argument, requestPrefix)
	if !asked {
		return false, nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return true, cmp.Or(err, errors.New("it is no regular file"))
	}
	fd, err := unix.Open(path, unix.O_RDONLY, 0)
	if err != nil {
		return true, err
	}
	return true, unix.Sendmsg(socketFD, []byte{0}, unix.UnixRights(fd), nil, 0)
}
