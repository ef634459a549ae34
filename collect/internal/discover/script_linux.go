package discover

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/symbolize/known"
)

// runsScript reports whether the process is Python, and runs the script or
// module that a name or a real path stands for.
func (p *process) runsScript(ctx context.Context, name string) bool {
	if !known.IsInterpreter(p.executable) {
		return false
	}
	script := scriptIn(p.arguments(ctx))
	if !filepath.IsAbs(name) || script == "" {
		return script != "" && filepath.Base(script) == name
	}
	if !filepath.IsAbs(script) {
		script = filepath.Join(string(procfs.Process(p.pid)), "cwd", script)
	}
	same, _ := bounded.Call(ctx, bounded.Patience, func() (bool, error) {
		a, _ := os.Stat(script)
		b, err := os.Stat(name)
		return os.SameFile(a, b), err
	})
	return same
}

// scriptIn finds the script or module in Python's command line. "-m mpi4py" only runs the next one.
func scriptIn(arguments []string) string {
	for i := 1; i < len(arguments); i++ {
		switch word := arguments[i]; {
		case word == "-c":
			return ""
		case word == "-W", word == "-X":
			i++
		case !strings.HasPrefix(word, "-") && word != "mpi4py" && word != "mpi4py.futures":
			return word
		}
	}
	return ""
}
