package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// spyLimit bounds py-spy's work on all ranks of a node in one sample.
const spyLimit = 10 * time.Second

// A spyThread is one thread as py-spy's JSON has it.
type spyThread struct {
	Handle uint64     `json:"thread_id"`    // its pthread_t
	TID    int        `json:"os_thread_id"` // known from Python 3.11 on
	Frames []spyFrame `json:"frames"`       // innermost first
}

type spyFrame struct {
	Name string `json:"name"`
	File string `json:"filename"`
	Line int    `json:"line"`
	// Either marks the outermost of the frames that one call of the interpreter's loop runs.
	Entry bool `json:"is_entry"`
	Shim  bool `json:"is_shim_entry"`
}

// addPython gives the threads of Python ranks their Python frames, where py-spy
// is installed. It is told only to read memory, so no rank stops for it.
func (n *node) addPython(ctx context.Context, samples []*sample) {
	samples = where(samples, func(ps *sample) bool {
		return ps.err == nil && attachable(ps) && slices.ContainsFunc(ps.maps.Code(), func(m unwind.Mapping) bool { return known.IsInterpreter(m.Path) })
	})
	if len(samples) == 0 || n.spyTime == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, n.spyTime)
	defer cancel()
	dumps := make([][]spyThread, len(samples))
	inParallel(samples, func(ps *sample) {
		pid, liveTID := ps.pid, ps.liveTID
		threads, err := bounded.Call(ctx, spyLimit, func() ([]spyThread, error) { return spyOn(ctx, pid, liveTID) })
		if err != nil && ctx.Err() != nil {
			err = errors.New("it took too long")
		}
		if dumps[slices.Index(samples, ps)] = threads; err != nil {
			ps.warning = cmp.Or(ps.warning, "some samples lack Python frames, because py-spy failed: "+err.Error())
		}
	})
	if ctx.Err() != nil {
		n.spyTime = 0 // it would use it up again
	}
	for i, ps := range samples {
		for _, dump := range dumps[i] {
			if th := ps.threadOf(dump); th != nil && th.stack != nil && len(dump.Frames) > 0 {
				th.python = withPython(&n.shared, th.stack, dump.Frames)
			}
		}
	}
}

// spyOn returns nothing where py-spy is not installed.
func spyOn(ctx context.Context, pid, liveTID int) ([]spyThread, error) {
	program := findSpy(pid, liveTID)
	if program == "" {
		return nil, nil
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "dump", "--nonblocking", "--json", "--pid", strconv.Itoa(pid))
	cmd.Stderr, cmd.WaitDelay = &stderr, 100*time.Millisecond
	out, err := cmd.Output()
	if complaint, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); err != nil {
		return nil, fmt.Errorf("%.200s", cmp.Or(complaint, err.Error()))
	}
	var threads []spyThread
	if err := json.Unmarshal(out, &threads); err != nil {
		return nil, err
	}
	return threads, nil
}

// findSpy also tries the rank's own PATH, since a login by ssh activates no
// virtual environment. Root must not run what another user's PATH leads to.
func findSpy(pid, liveTID int) string {
	if path, err := exec.LookPath("py-spy"); err == nil {
		return path
	}
	if !procfs.Process(pid).IsOwn() {
		return ""
	}
	env, _ := procfs.Thread(pid, liveTID).Environment()
	for _, folder := range filepath.SplitList(env.Get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(folder, "py-spy")); err == nil && filepath.IsAbs(folder) {
			return path
		}
	}
	return ""
}

// threadOf finds the thread that py-spy means. Its id is lacking in an old
// Python, and is another in a container; but the C library keeps each thread's
// handle just above its stack, except the main thread's.
func (ps *sample) threadOf(dump spyThread) *thread {
	if i := slices.IndexFunc(ps.threads, func(th *thread) bool { return th.tid == dump.TID }); i >= 0 {
		return ps.threads[i]
	}
	const reach = 1 << 20 // thread-local data lies between the two
	var nearest *thread
	distance, placed := uint64(reach), true
	for _, th := range ps.threads[1:] {
		frames := th.trace.Frames
		placed = placed && len(frames) > 0
		if len(frames) > 0 && dump.Handle-frames[0].CFA < distance {
			nearest, distance = th, dump.Handle-frames[0].CFA
		}
	}
	if nearest == nil && placed && ps.threads[0].python == nil {
		return ps.threads[0]
	}
	return nearest
}

// withPython returns a stack with Python's frames in the place of the interpreter's.
func withPython(shared *snapshot.Interner, native *snapshot.Stack, python []spyFrame) *snapshot.Stack {
	module := shared.Module(snapshot.Module{Path: known.PythonModule})
	groups := make([][]*snapshot.Frame, 1)
	for i, f := range python {
		last := len(groups) - 1
		groups[last] = append(groups[last], shared.Frame(snapshot.Frame{Raw: f.Name, Function: f.Name, File: f.File, Line: f.Line, Module: module}))
		if (f.Entry || f.Shim) && i+1 < len(python) {
			groups = append(groups, nil)
		}
	}
	interpreted := func(f *snapshot.Frame) bool { return known.OwnerOf(f) == known.Interpreter }
	var frames []*snapshot.Frame
	if len(where(native.Frames, known.IsEvaluator)) == len(groups) {
		for _, f := range native.Frames {
			if known.IsEvaluator(f) {
				frames, groups = append(frames, groups[0]...), groups[1:]
			} else if !interpreted(f) {
				frames = append(frames, f)
			}
		}
		return shared.Stack(frames, native.End)
	}

	// Nothing says where the extensions between two Python frames belong, so they go too.
	first := slices.IndexFunc(native.Frames, known.IsEvaluator)
	if first < 0 {
		first = slices.IndexFunc(native.Frames, interpreted)
	}
	if first < 0 {
		return nil
	}
	frames = slices.DeleteFunc(slices.Clone(native.Frames[:first]), interpreted)
	return shared.Stack(append(frames, slices.Concat(groups...)...), snapshot.EndOutermost)
}
