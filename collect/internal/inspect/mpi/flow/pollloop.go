package flow

import (
	"errors"
	"io"
	"maps"
	"slices"

	x86 "golang.org/x/arch/x86/x86asm"

	"hangdump/symbolize/known"
)

// A poller that hangs and one that gives up by its own clock look the same from
// outside. Only their code differs: the first has no way out of its loop but a
// poll that succeeds. FindPollLoop looks for another by following every path from a
// sampled thread, with constants propagated and every poll finding nothing.

// A Text is the machine code of one loaded binary, at the process's addresses.
type Text interface {
	io.ReaderAt
	// Callee names the function that the call before a return address leads to,
	// and gives its address if it lies in this binary.
	Callee(ret uint64) (name string, address uint64)
}

// A LoopFrame is one activation of the application's code in a sampled stack.
type LoopFrame struct {
	Text Text
	PC   uint64
	// Register returns a register's value at PC, by its DWARF number.
	Register func(number int) (value uint64, known bool)
}

// A PollLoop is the code that a thread can reach for as long as its polls find nothing.
type PollLoop struct{ code map[uint64]bool }

// Contains reports whether the loop can reach an instruction.
func (l PollLoop) Contains(pc uint64) bool { return l.code[pc] }

// FindPollLoop returns the loop that a thread is in, given its frames from the
// innermost one of the application outwards. It fails unless a successful poll is
// provably the only way out. Code that it cannot follow counts as a way out.
func FindPollLoop(frames []LoopFrame) (PollLoop, error) {
	if len(frames) == 0 {
		return PollLoop{}, errWayOut
	}
	// The first search finds the poll, and with it the address of its flag.
	first := newSearch()
	var callers *activation
	for _, f := range slices.Backward(frames[1:]) {
		callers = &activation{returnTo: point{f.Text, f.PC, callers}, registers: registersOf(f)}
	}
	first.run(point{frames[0].Text, frames[0].PC, callers}, machine{regs: *registersOf(frames[0])})
	if len(first.polls) == 0 || first.steps > maxLoopSteps {
		return PollLoop{}, errWayOut
	}

	second := newSearch()
	second.run(first.polls[0], first.states[first.polls[0]])
	loop := PollLoop{map[uint64]bool{}}
	for at := range maps.Keys(second.states) {
		loop.code[at.pc] = true
	}
	if second.escapes || !loop.Contains(frames[0].PC) {
		return PollLoop{}, errWayOut
	}
	return loop, nil
}

var errWayOut = errors.New("the loop may have another way out than its poll")

func registersOf(f LoopFrame) *[registers]constant {
	byDWARFNumber := [...]int{rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15}
	var regs [registers]constant
	for number, r := range byDWARFNumber {
		if v, ok := f.Register(number); ok {
			regs[r] = exactly(v)
		}
	}
	return &regs
}

// A point is an instruction, and the calls that led to it.
type point struct {
	text    Text
	pc      uint64
	callers *activation
}

// An activation is a call that has not returned.
type activation struct {
	returnTo point
	// registers are the caller's, if the call was under way when the thread was sampled.
	registers *[registers]constant
}

// maxLoopSteps bounds one search. A loop that does nothing but poll needs a few hundred.
const maxLoopSteps = 20_000

// A search visits all that can be reached from one point.
type search struct {
	states      map[point]machine
	activations map[point]*activation // by their return address, so that equal paths meet
	queue       []point
	steps       int
	polls       []point // the calls of polls, nearest first
	escapes     bool    // some path leaves the code that could be followed
}

func newSearch() *search {
	return &search{states: map[point]machine{}, activations: map[point]*activation{}}
}

func (s *search) run(start point, m machine) {
	s.reach(start, m)
	for len(s.queue) > 0 {
		s.steps++
		if s.steps > maxLoopSteps {
			s.escapes = true
			return
		}
		at := s.queue[0]
		s.queue = s.queue[1:]
		s.step(at, s.states[at])
	}
}

func (s *search) reach(at point, m machine) {
	if before, seen := s.states[at]; seen {
		m = before.join(m)
		if m.equal(before) {
			return
		}
	}
	s.states[at] = m
	s.queue = append(s.queue, at)
}

func (s *search) step(at point, m machine) {
	var code [16]byte
	n, _ := at.text.ReadAt(code[:], int64(at.pc))
	in, err := decode(code[:n], at.pc)
	if err != nil {
		s.escapes = true
		return
	}
	next := point{at.text, in.next(), at.callers}
	target, direct := in.target()
	switch {
	case in.Op == x86.CALL:
		s.call(at, next, m, target, direct)
	case in.Op == x86.RET:
		s.leave(at, m)
	case direct:
		taken, decided := m.flags.holds(in.Op)
		if taken || !decided {
			s.reach(point{at.text, target, at.callers}, m)
		}
		if !taken {
			s.reach(next, m)
		}
	case in.Op == x86.JMP: // through a table or a stub
		s.escapes = true
	case in.effect == unlisted && in.Op != x86.PUSH && in.Op != x86.LEAVE: // such as a system call
		s.escapes = true
	default:
		m.execute(in)
		s.reach(next, m)
	}
}

// pollArguments gives the index of each poll's flag, and of the error code in Fortran.
var pollArguments = map[string]struct{ flag, errorCode int }{
	"MPI_Iprobe": {3, 5}, "MPI_Improbe": {3, 6}, "MPI_Test": {1, 3}, "MPI_Testall": {2, 4}, "MPI_Testany": {3, 5},
	"MPI_Testsome": {2, 5}, "MPI_Request_get_status": {1, 3}, "MPI_Win_test": {1, 2}, "MPI_Parrived": {2, 3},
}

// idleCalls nap, read a clock or print. They always return, and release no other rank.
var idleCalls = []string{
	"sched_yield", "usleep", "sleep", "nanosleep", "clock_nanosleep", "__errno_location", "_gfortran_sleep_i4_sub",
	"MPI_Wtime", "PMPI_Wtime", "mpi_wtime_", "clock_gettime", "gettimeofday", "time",
	"_ZNSt6chrono3_V212steady_clock3nowEv", "_ZNSt6chrono3_V212system_clock3nowEv",
	"printf", "fprintf", "puts", "fflush", "__printf_chk", "__fprintf_chk",
}

// fatalCalls end the job, which is no way out for a healthy one.
var fatalCalls = []string{"abort", "__assert_fail", "__stack_chk_fail", "MPI_Abort", "mpi_abort_"}

func (s *search) call(at, next point, m machine, target uint64, direct bool) {
	name, address := at.text.Callee(next.pc)
	call, isMPI := known.Call(name)
	arguments, isPoll := pollArguments[call]
	if name == "" && direct { // a function of a stripped binary
		address = target
	}
	switch {
	case isPoll:
		if !slices.Contains(s.polls, at) {
			s.polls = append(s.polls, at)
		}
		outputs := []int{arguments.flag}
		if inC := name == call || name == "P"+call; !inC {
			outputs = append(outputs, arguments.errorCode)
		}
		m.pollInVain(outputs)
		s.reach(next, m)
	case slices.Contains(idleCalls, name):
		m.callLibrary()
		s.reach(next, m)
	case slices.Contains(fatalCalls, name):
	case isMPI || address == 0:
		s.escapes = true
	default:
		if s.activations[next] == nil {
			s.activations[next] = &activation{returnTo: next}
		}
		m.push(exactly(next.pc))
		s.reach(point{at.text, address, s.activations[next]}, m)
	}
}

func (s *search) leave(at point, m machine) {
	if at.callers == nil {
		s.escapes = true
		return
	}
	m.pop()
	if sampled := at.callers.registers; sampled != nil {
		// They were saved before the search began, so only the unwinder knows them.
		for r := range registers {
			if !slices.Contains(scratchRegisters[:], r) {
				m.regs[r] = sampled[r]
			}
		}
	}
	s.reach(at.callers.returnTo, m)
}
