package procfs

import (
	"strconv"
	"strings"
)

// LockOwner returns the process that holds the lock on a file for which pid waits, or 0 if it is not on this host.
func LockOwner(pid, inode int) int { return lockHolder(Dir("/proc").Text("locks"), pid, inode) }

// lockHolder reads /proc/locks, in which waiters follow their holder:
//
//	1: FLOCK  ADVISORY  WRITE 7731 fe:00:1311 0 EOF
//	1: -> FLOCK  ADVISORY  WRITE 7735 fe:00:1311 0 EOF
//
// A lock of an open file has the pid -1, and old kernels give no inode.
func lockHolder(locks string, pid, inode int) int {
	holder := 0
	for line := range strings.Lines(locks) {
		fields := strings.Fields(strings.Replace(line, "->", "", 1))
		if len(fields) < 6 {
			continue
		}
		process, _ := strconv.Atoi(fields[4])
		sameFile := strings.HasSuffix(fields[5], ":"+strconv.Itoa(inode))
		switch {
		case !strings.Contains(line, "->"):
			holder = max(process, 0)
		case process == pid && (sameFile || inode == 0), process == -1 && sameFile:
			return holder
		}
	}
	return 0
}
