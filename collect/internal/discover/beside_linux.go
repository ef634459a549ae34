package discover

import (
	"context"
	"fmt"
	"slices"

	"hangdump/collect/snapshot"
)

// A job's script may do silent work beside ranks that wait, and must then not be cancelled.

// bystanders are a job's processes on this node as they were found, by pid.
type bystanders map[int]bystander

type bystander struct {
	start  uint64
	cpu    uint32
	exempt bool // it is read anyway, or only serves those that are
	ours   bool // so is all that it starts
}

func (s *Selection) noteBystanders(members tree, step string) {
	s.beside = bystanders{}
	for _, p := range members {
		if inStep(p, step) {
			selected := slices.ContainsFunc(s.Processes, func(added Process) bool { return added.PID == p.pid })
			s.beside[p.pid] = bystander{p.stat.Start, p.cpu(), selected || p.isLauncher() || p.isHangdump(), p.isHangdump()}
		}
	}
}

// cpu includes that of the children which have ended.
func (p *process) cpu() uint32 { return p.stat.CPU + p.stat.Children }

// Worker names a process of the job that has worked since it was found, or has
// begun since, and is neither selected nor a launcher. It returns "" if there is none.
func (s *Selection) Worker(ctx context.Context) string {
	const idleTicks = 5 // what a shell or a tee may use without any work
	if len(s.beside) == 0 {
		return ""
	}
	all, _ := readTree(ctx)
	for _, p := range all {
		before, member := s.beside.find(p)
		if !member {
			member = s.beside.started(p) && !p.isLauncher()
		}
		if member && !before.exempt && (p.cpu() > before.cpu+idleTicks || p.stat.State == snapshot.Uninterruptible) {
			return fmt.Sprintf("%s (pid %d)", p.stat.Name, p.pid)
		}
	}
	return ""
}

// HasBystanders reports whether Worker can find any.
func (s *Selection) HasBystanders() bool {
	for _, b := range s.beside {
		if !b.exempt {
			return true
		}
	}
	return false
}

func (b bystanders) find(p *process) (bystander, bool) {
	if found, ok := b[p.pid]; ok && found.start == p.stat.Start {
		return found, true
	}
	return bystander{}, false
}

// started reports whether one of them has started a process since.
func (b bystanders) started(p *process) bool {
	for a := range p.ancestors() {
		if found, ok := b.find(a); ok {
			return !found.ours && p.stat.Start >= b.newest()
		}
	}
	return false
}

func (b bystanders) newest() (start uint64) {
	for _, found := range b {
		start = max(start, found.start)
	}
	return start
}
