package procfs

import (
	"strconv"
	"strings"
)

// A Syscall is where a thread that does not run went into the kernel.
type Syscall struct {
	Asleep bool // else nothing more is known
	Number int  // of the system call, or -1 for a fault or a stop
	Args   [6]uint64
	SP, PC uint64
}

// Syscall reads /proc/PID/syscall, which does not disturb the thread.
func (d Dir) Syscall() (Syscall, error) {
	data, err := d.Read("syscall")
	words := strings.Fields(string(data))
	if err != nil || len(words) != 3 && len(words) != 9 { // "running"
		return Syscall{}, err
	}
	values := make([]uint64, len(words)-1)
	for i, word := range words[1:] {
		values[i], _ = strconv.ParseUint(word, 0, 64)
	}
	e := Syscall{Asleep: true, SP: values[len(values)-2], PC: values[len(values)-1]}
	e.Number, _ = strconv.Atoi(words[0])
	copy(e.Args[:], values[:len(values)-2])
	return e, nil
}
