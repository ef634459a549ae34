package text

import (
	"strconv"
	"strings"

	"hangdump/collect/snapshot"
)

// signalWords matches, without blanks, what strsignal calls the signals.
const signalWords = `Segmentation fault|Aborted|Bus error|Floating point exception|Illegal instruction|` +
	`Killed|Terminated|Interrupt|Hangup|Broken pipe|Alarm clock|Trace/breakpoint trap|Quit|` +
	`CPU time limit exceeded|File size limit exceeded|User defined signal \d`

// signals has Linux's numbers on x86, ARM and POWER, and a word of each description.
var signals = []struct {
	name   snapshot.Signal
	number string
	word   string
}{
	{"SIGHUP", "1", "Hangup"},
	{"SIGINT", "2", "Interrupt"},
	{"SIGQUIT", "3", "Quit"},
	{"SIGILL", "4", "Illegal"},
	{"SIGTRAP", "5", "Trace"},
	{"SIGABRT", "6", "Abort"},
	{"SIGBUS", "7", "Bus"},
	{"SIGFPE", "8", "Floating"},
	{"SIGKILL", "9", "Killed"},
	{"SIGUSR1", "10", "Userdefinedsignal1"},
	{"SIGSEGV", "11", "Segmentation"},
	{"SIGUSR2", "12", "Userdefinedsignal2"},
	{"SIGPIPE", "13", "Broken"},
	{"SIGALRM", "14", "Alarm"},
	{"SIGTERM", "15", "Terminated"},
	{"SIGXCPU", "24", "CPU"},
	{"SIGXFSZ", "25", "File"},
}

// signalOf returns the signal that has this name, number or description.
func signalOf(spelling string) snapshot.Signal {
	if spelling == "" || strings.HasPrefix(spelling, "SIG") {
		return snapshot.Signal(spelling)
	}
	for _, s := range signals {
		if spelling == s.number || strings.HasPrefix(spelling, s.word) {
			return s.name
		}
	}
	return snapshot.Signal("SIG" + spelling)
}

func signalNumbered(number int) snapshot.Signal { return signalOf(strconv.Itoa(number)) }

// kindBySignal tells a process that failed from one that was told to end.
func kindBySignal(kind snapshot.EventKind, signal snapshot.Signal) snapshot.EventKind {
	if kind != snapshot.Fault && kind != snapshot.RankDied {
		return kind
	}
	switch signal {
	case "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2":
		return snapshot.Terminated
	case "SIGALRM", "SIGVTALRM":
		return snapshot.Watchdog
	case "SIGXCPU":
		return snapshot.TimeLimit
	case "SIGSTOP", "SIGTSTP", "SIGCONT", "SIGPROF", "SIGCHLD", "SIGWINCH", "SIG0":
		return ""
	}
	return kind
}
