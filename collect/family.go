package collect

import (
	"context"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/snapshot"
)

// A LocalProcess is a process of this host, for those who supervise a command.
type LocalProcess struct {
	PID   int
	Name  string
	State snapshot.State
	Start uint64 // tells it from a later process with its pid
	CPU   uint32 // in ticks, with that of its ended children
}

func localProcess(s procfs.Stat) LocalProcess {
	return LocalProcess{PID: s.PID, Name: s.Name, State: s.State, Start: s.Start, CPU: s.CPU + s.Children}
}

// Local returns a process of this host, or the zero value if there is none with that pid.
func Local(pid int) LocalProcess {
	s, _ := procfs.Process(pid).Stat()
	return localProcess(s)
}

// Family returns those of the roots that still run, whoever has adopted them, and all their descendants.
func Family(roots ...LocalProcess) (family []LocalProcess) {
	started := map[int]uint64{}
	for _, root := range roots {
		started[root.PID] = root.Start
	}
	all, _ := procfs.Processes(context.Background()) // none without /proc
	children := map[int][]LocalProcess{}
	for _, s := range all {
		switch start, isRoot := started[s.PID]; {
		case s.State == snapshot.Zombie:
		case isRoot && start == s.Start:
			family = append(family, localProcess(s))
		default:
			children[s.Parent] = append(children[s.Parent], localProcess(s))
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].PID]...)
	}
	return family
}
