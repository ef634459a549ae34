package procfs

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type mount struct {
	id          int
	point, kind string
}

// Mounts are a process's mounts, in the order in which they were made.
type Mounts []mount

// Mounts reads lines such as
//
//	36 35 98:0 / /mnt/my\040data rw,noatime master:1 - lustre 10.0.0.1@o2ib:/data rw
func (d Dir) Mounts() (all Mounts) {
	for line := range strings.Lines(d.Text("mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		if fields := strings.Split(before, " "); len(fields) > 4 {
			id, _ := strconv.Atoi(fields[0])
			kind, _, _ := strings.Cut(after, " ")
			all = append(all, mount{id, unescape(fields[4]), kind})
		}
	}
	return all
}

var octalEscape = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\[0-3][0-7]{2}`) })

func unescape(text string) string {
	return octalEscape().ReplaceAllStringFunc(text, func(escape string) string {
		n, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(n)})
	})
}

// ByID finds the mount that a descriptor's fdinfo names.
func (all Mounts) ByID(id int) (point, kind string) {
	for _, m := range all {
		if m.id == id {
			return m.point, m.kind
		}
	}
	return "", ""
}

// holding returns the mount that a path without links lies on.
func (all Mounts) holding(path string) (found mount) {
	for _, m := range all {
		if len(m.point) >= len(found.point) && strings.HasPrefix(path+"/", strings.TrimSuffix(m.point, "/")+"/") {
			found = m
		}
	}
	return found
}

// isLocal reports whether a file system answers without a server.
func (m mount) isLocal() bool {
	switch m.kind {
	case "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "tmpfs", "rootfs", "ramfs", "overlay", "squashfs":
		return true
	}
	return false
}

// ByPath finds the mount of an absolute path below root. It follows links such
// as /scratch -> /lustre/scratch, but only those that lie on local file systems.
func (all Mounts) ByPath(root, path string) (point, kind string) {
	const mostLinks = 40
	resolved, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0 && links < mostLinks; {
		next := filepath.Join(resolved, rest[0])
		if !all.holding(next).isLocal() {
			break
		}
		rest = rest[1:]
		target, err := os.Readlink(root + next)
		if err != nil {
			resolved = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	m := all.holding(filepath.Join(resolved, filepath.Join(rest...)))
	return m.point, m.kind
}
