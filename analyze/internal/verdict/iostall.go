package verdict

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

func (s *Scene) describeIO(f *finding) {
	f.Inescapable = !f.Culprits.Any(func(m *job.Member) bool {
		return m.Block == nil || m.Block.Kind != snapshot.OnFile && m.Block.Kind != snapshot.OnKernel
	})
	type stall struct {
		class *job.Class
		kind  snapshot.BlockKind
		mount string
	}
	parts := job.LargestFirst(job.Split(f.Culprits, func(m *job.Member) stall {
		block := blockOf(s.holder(m))
		return stall{m.Class, block.Kind, block.Mount}
	}))
	for i, part := range parts[:min(len(parts), words.MaxListed)] {
		t := s.holder(part[0])
		block := blockOf(t)
		call := block.Syscall
		if entry := t.Path.Entry(); call == "" && entry != nil {
			call = entry.Function
		}
		others := ""
		if len(part) > 1 {
			others = fmt.Sprintf(" So %s.", words.Plural(len(part)-1, "is ", "are ")+words.Who(part[1:]))
		}
		f.Say("%s in %s%s%s.%s", words.WhoThere(part[:1], "is blocked", ""), cmp.Or(call, "I/O"), object(block), words.At(t.Path), others)
		if i == 0 {
			brief := block // the evidence has the whole path
			if path.IsAbs(block.Path) {
				brief.Path = path.Base(block.Path)
			}
			f.Summary = words.Sentence(words.WhoDoes(f.Culprits, "is", "are") + " blocked" + cmp.Or(object(brief), " in I/O"))
			adviseIO(f, block, part[0])
		}
	}
	s.sayVictims(f, s.Waiters)
	if block := blockOf(s.holder(parts[0][0])); block.Kind == snapshot.OnFile || block.Kind == snapshot.OnKernel {
		if block.Mount != "" {
			f.Say("It lies on the %s mount %s.", block.FileSystem, block.Mount)
		}
		if block.Kernel != "" {
			f.Say("The kernel waits in %s.", block.Kernel)
		}
	}
}

func blockOf(t job.Thread) snapshot.Block {
	switch {
	case t.Block != nil:
		return *t.Block
	case known.ReadsStdin(t.Path.Frames):
		return snapshot.Block{Kind: snapshot.OnStdin}
	}
	return snapshot.Block{}
}

// object gives " on /scratch/restart.nc", or "" if nothing names it.
func object(b snapshot.Block) string {
	switch {
	case b.Kind == snapshot.OnStdin:
		return " on standard input"
	case b.Kind == snapshot.OnChild && b.Owner != 0:
		return fmt.Sprintf(" on its child %d (%s)", b.Owner, cmp.Or(b.OwnerName, "name not known"))
	case b.Kind == snapshot.OnChild:
		return " on a child"
	case b.Kind == snapshot.OnSocket && !strings.HasPrefix(b.Path, "socket:"):
		return " on the socket " + cmp.Or(b.Path, "that it has open")
	case b.Path != "":
		return " on " + b.Path
	case b.Kind == snapshot.OnPipe:
		return " on a pipe"
	}
	return ""
}

func adviseIO(f *finding, b snapshot.Block, m *job.Member) {
	there := ""
	if m.Host != "" {
		there = " on " + m.Host
	}
	switch b.Kind {
	case snapshot.OnStdin:
		f.Advise("Nothing arrives on its standard input: redirect it from a file, or take the read out.")
	case snapshot.OnChild:
		pid := "PID"
		if b.Owner != 0 {
			pid = strconv.Itoa(b.Owner)
		}
		f.Advise("See why the child does not end: `hangdump collect --pid %s`%s.", pid, there)
	case snapshot.OnPipe:
		f.Advise("See which process should be at the pipe's other end%s, and why it does not read or write.", there)
	case snapshot.OnSocket:
		f.Advise("See why the other end of the connection does not answer, and give the call a timeout.")
	default:
		if b.Mount != "" && b.Mount != "/" {
			f.Advise("Check that %s answers%s; if it does not, tell your administrators. The job may run on when it returns.", b.Mount, there)
		} else {
			f.Advise("Check that the file's storage answers%s, and that it is no pipe without a partner.", there)
		}
	}
}
