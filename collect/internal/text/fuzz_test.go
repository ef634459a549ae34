package text

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"hangdump/collect/snapshot"
)

const dumps = "../../../fixtures/dumps"

// samples returns the recorded and the synthetic dumps.
func samples(t testing.TB) (texts [][]byte) {
	paths, _ := filepath.Glob(dumps + "/*/*.txt*")
	if len(paths) == 0 {
		t.Fatal("no dump in " + dumps)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, archive.Comment)
		for _, file := range archive.Files {
			texts = append(texts, file.Data)
		}
	}
	return texts
}

// fuzz reads any text with only the given formats, and checks what a snapshot
// promises. The seeds are the dumps in which these formats find something.
func fuzz(f *testing.F, only ...format) {
	grammar := newGrammar(only...)
	read := func(input []byte) (*snapshot.Snapshot, error) {
		r := &Reader{grammar: grammar}
		_, err := r.Add(Source{Name: "stack.1.txt", Content: bytes.NewReader(input)})
		return r.Snapshot(), err
	}
	seeds := 0
	for _, text := range samples(f) {
		if _, err := read(text); err == nil && len(text) < 4096 {
			f.Add(text)
			seeds++
		}
	}
	if seeds == 0 {
		f.Fatal("no dump of this format in " + dumps)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		s, err := read(input)
		if err != nil && !GaveNothing(err) {
			t.Fatal(err)
		}
		if found := len(s.Processes)+len(s.Events) > 0; found != (err == nil) {
			t.Fatalf("%d processes and %d events, with the error %v", len(s.Processes), len(s.Events), err)
		}
		checkPromises(t, s)
	})
}

func checkPromises(t *testing.T, s *snapshot.Snapshot) {
	type rank struct {
		world string
		rank  int
	}
	seen := map[rank]bool{}
	for _, p := range s.Processes {
		if id := (rank{p.World, p.Rank}); p.Rank < snapshot.NoRank || !isRank(p.Rank) || p.Rank >= 0 && seen[id] {
			t.Fatalf("rank %d is out of range, or there twice", p.Rank)
		} else {
			seen[id] = true
		}
		for _, thread := range p.Threads {
			if n := len(thread.Samples[0].Stack.Frames); n == 0 || n > maxDepth {
				t.Fatalf("a stack has %d frames", n)
			}
		}
	}
	for _, e := range s.Events {
		if e.Kind == "" || len(e.Text) > maxQuote+len("…") || strings.ContainsAny(e.Text, "\n\x00\x1b") {
			t.Fatalf("bad event %+v", e)
		}
	}
	var file bytes.Buffer
	if err := snapshot.Encode(&file, s); err != nil {
		t.Fatal(err)
	}
}

func FuzzAll(f *testing.F)          { fuzz(f, formats()...) }
func FuzzATP(f *testing.F)          { fuzz(f, atp()) }
func FuzzDDT(f *testing.F)          { fuzz(f, ddt()) }
func FuzzEuStack(f *testing.F)      { fuzz(f, gdb(), euStack()) }
func FuzzForrtl(f *testing.F)       { fuzz(f, forrtl()) }
func FuzzGDB(f *testing.F)          { fuzz(f, gdb()) }
func FuzzGfortran(f *testing.F)     { fuzz(f, gdb(), gfortran()) }
func FuzzGlibc(f *testing.F)        { fuzz(f, glibc()) }
func FuzzLaunchers(f *testing.F)    { fuzz(f, launchers()) }
func FuzzLLDB(f *testing.F)         { fuzz(f, lldb()) }
func FuzzMPICH(f *testing.F)        { fuzz(f, mpich()) }
func FuzzNAG(f *testing.F)          { fuzz(f, nag()) }
func FuzzNCCL(f *testing.F)         { fuzz(f, nccl()) }
func FuzzOpenMPI(f *testing.F)      { fuzz(f, glibc(), openMPI()) }
func FuzzPadb(f *testing.F)         { fuzz(f, padb()) }
func FuzzPMIx(f *testing.F)         { fuzz(f, pmix()) }
func FuzzPython(f *testing.F)       { fuzz(f, python()) }
func FuzzSlurm(f *testing.F)        { fuzz(f, slurm()) }
func FuzzTransports(f *testing.F)   { fuzz(f, transports()) }
func FuzzUCX(f *testing.F)          { fuzz(f, ucx()) }
func FuzzXL(f *testing.F)           { fuzz(f, xl()) }
func FuzzJulia(f *testing.F)        { fuzz(f, julia()) }
func FuzzPETSc(f *testing.F)        { fuzz(f, petsc()) }
func FuzzHangWarnings(f *testing.F) { fuzz(f, hangWarnings()) }

func FuzzSTAT(f *testing.F) {
	for _, text := range samples(f) {
		if IsSTAT(text) {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		r := NewReader()
		_ = r.AddSTAT(Source{Name: "tree.dot", Content: bytes.NewReader(input)}) // what was read before an error is kept
		checkPromises(t, r.Snapshot())
	})
}

func FuzzTorch(f *testing.F)   { fuzz(f, tangles(), tracebacks(), python(), torchrun(), c10d()) }
func FuzzRAS(f *testing.F)     { fuzz(f, ras()) }
func FuzzFRTrace(f *testing.F) { fuzz(f, failedCollectives(), frTrace()) }
func FuzzStalls(f *testing.F)  { fuzz(f, horovod(), jax(), vllm()) }
