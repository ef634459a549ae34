package agent

import (
	"runtime"

	"golang.org/x/sys/unix"

	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
)

// A cpu is how the kernel presents one architecture.
type cpu struct {
	unwind *unwind.CPU // nil if its stacks cannot be walked
	// perfRegisters maps perf's number of each register to its place in the set NT_PRSTATUS.
	perfRegisters map[int]int
	// restart returns the change to a stopped thread's registers that turns an EINTR
	// into a restart of the call, if there is an EINTR. It is nil where no single register does that.
	restart func(r *registers) (word int, value int64, ok bool)
}

var thisCPU = map[string]cpu{
	"amd64":   {unwind.AMD64, amd64PerfRegisters, amd64Restart},
	"arm64":   {unwind.ARM64, inSameOrder(33), nil}, // the kernel has forgotten the call by the time of the stop
	"ppc64le": {unwind.PPC64LE, inSameOrder(37), ppc64Restart},
}[runtime.GOARCH]

var amd64PerfRegisters = map[int]int{
	0: 10, 1: 5, 2: 11, 3: 12, 4: 13, 5: 14, 6: 4, 7: 19, 8: 16, // ax, bx, cx, dx, si, di, bp, sp, ip
	16: 9, 17: 8, 18: 7, 19: 6, 20: 3, 21: 2, 22: 1, 23: 0, // r8 to r15
}

func inSameOrder(count int) map[int]int {
	places := map[int]int{}
	for n := range count {
		places[n] = n
	}
	return places
}

// restartUnlessHandled is the kernel's ERESTARTNOHAND: the call begins again,
// unless the handler of a real signal runs, and then it returns EINTR.
const restartUnlessHandled = 514

// mayRepeat reports whether a call that returned EINTR can be made again. Close has freed its descriptor.
func mayRepeat(number uint64) bool { return int64(number) >= 0 && number != unix.SYS_CLOSE }

func amd64Restart(r *registers) (word int, value int64, ok bool) {
	const rax, origRAX = 10, 15
	return rax, -restartUnlessHandled, mayRepeat(r[origRAX]) && int64(r[rax]) == -int64(unix.EINTR)
}

func ppc64Restart(r *registers) (word int, value int64, ok bool) {
	const number, result, condition, trap = 0, 3, 38, 40
	const sc, scv, failed = 0xc00, 0x3000, 1 << 28 // the two kinds of system call; sc flags an error in CR0
	switch r[trap] &^ 0xf {
	case sc:
		return result, restartUnlessHandled, mayRepeat(r[number]) && r[condition]&failed != 0 && r[result] == uint64(unix.EINTR)
	case scv:
		return result, -restartUnlessHandled, mayRepeat(r[number]) && int64(r[result]) == -int64(unix.EINTR)
	default:
		return 0, 0, false
	}
}

func (r *registers) dwarf() unwind.Regs { return thisCPU.unwind.Regs(r[:]) }

// entryRegisters returns the two registers that the kernel shows without a stop.
func entryRegisters(e procfs.Syscall) unwind.Regs {
	regs := unwind.Regs{PC: e.PC}
	regs.Set(thisCPU.unwind.SP, e.SP)
	return regs
}
