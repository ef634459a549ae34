//go:build amd64 || ppc64le

package probe

import "golang.org/x/sys/unix"

// Newer CPUs never had these calls.
func init() {
	timeoutInMilliseconds[unix.SYS_POLL] = 2
	timeoutInMilliseconds[unix.SYS_EPOLL_WAIT] = 3
	timeoutByPointer[unix.SYS_SELECT] = 4
}
