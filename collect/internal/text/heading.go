package text

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
)

// A heading is what people and their scripts write above a debugger's stack.
type heading struct {
	owner
	count int // of the processes that have the stack
}

const maxHeading = 200

// headings are a stream's last lines of prose.
type headings struct {
	lines    []string
	inBanner bool // gdb is starting up
}

// dropHeadings forgets the prose, which has turned out to stand inside a stack.
func (st *stream) dropHeadings() {
	if s := findState[headings](st.states); s != nil {
		s.lines = s.lines[:0]
	}
}

func (st *stream) hasHeadings() bool {
	s := findState[headings](st.states)
	return s != nil && len(s.lines) > 0
}

// chatter begins the lines that a debugger prints between a heading and a stack.
var chatter = []string{
	"Reading symbols", "Loaded symbols", "[New ", "[Thread ", "Using host libthread_db", "warning: ", "0x",
	"Missing separate debuginfo", "(no debugging symbols", "(No debugging symbols", "done.", "Download",
	"No locals", "No symbol table", "Python v", "Executable module", "Architecture set", "Target ", "at ", "from ",
}

// prose notes a line that no rule reads, in case that a stack follows it.
func (in *input) prose(st *stream, l *line) {
	if st.trace.style != noStyle && !st.trace.broken {
		if st.trace.style == gdbStyle && st.passesInStack(l) {
			return
		}
		st.trace.broken = strings.Trim(l.text, ".:[]<> …") != "" // not a mark for frames left out
	}
	if l.rank >= 0 || len(l.text) > maxHeading {
		return
	}
	text := l.text
	if st != in.anonymous {
		if !containsAny(text, "ank", "ANK", "pid", "PID") {
			return
		}
		st, text = in.stream(&l.label), strings.Clone(text)
	}
	s := stateOf[headings](&st.states)
	if strings.HasPrefix(text, "GNU gdb") {
		s.inBanner = true
	}
	if s.inBanner || isChatter(text) {
		return
	}
	if len(s.lines) == 3 {
		s.lines = slices.Delete(s.lines, 0, 1)
	}
	s.lines = append(s.lines, text)
}

func isChatter(text string) bool {
	for _, prefix := range chatter {
		if prefix[0] == text[0] && strings.HasPrefix(text, prefix) {
			return true
		}
	}
	n := scan.Span(text, func(c byte) bool { return !scan.IsLetter(c) })
	return n == len(text) || isSourceEcho(text) || isLocal(text)
}

// popHeading returns what the prose since the last stack says of the next.
func (st *stream) popHeading() (h heading, found bool) {
	h.owner = nobody
	s := findState[headings](st.states)
	if s == nil {
		return h, false
	}
	for i, text := range slices.Backward(s.lines) {
		one, last := st.in.readHeading(text)
		h.owner, h.count = h.or(one.owner), max(h.count, one.count)
		if one.count > 0 && one.owner == nobody && i > 0 {
			h.owner = h.or(st.in.listedAbove(s.lines[i-1], one.count))
		}
		if last {
			break
		}
	}
	clear(s.lines)
	s.lines, s.inBanner = s.lines[:0], false
	return h, h != heading{owner: nobody}
}

// beginHeaded begins a process that a debugger shows.
func (st *stream) beginHeaded(s style, h heading, l *line) {
	p := st.beginProcess(s, l)
	h.host, h.ranks = st.in.stacks.intern(h.host), strings.Clone(h.ranks)
	p.owner, p.count = p.or(h.owner), h.count
}

var (
	debuggers  = []string{"pstack ", "gstack ", "eu-stack ", "gdb ", "lldb ", "py-spy "}
	promptHost = lazily(`ssh +(?:\w+@)?([A-Za-z][\w.-]*)|\w(?:@|_at_)([A-Za-z][\w.-]*)|^\[\w+ at ([A-Za-z][\w.-]*)`)
	pidWord    = lazily(`(?:^| |--pid=|-p)(\d+)(?: |$)`)
	counts     = []string{"one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
)

// readHeading reads one line above a stack. It is the last to be read if it
// introduces the stack, since lines above it then speak of something else.
func (in *input) readHeading(text string) (h heading, last bool) {
	h.owner = nobody
	if who, ok := shellCommand(text); ok {
		h.owner = who
		return h, false
	}
	if h.count, text = in.cutCount(text); h.count > 0 && !scan.Any(text, scan.IsLetter) {
		return h, true
	}
	counted := h.count
	var room [24]scan.Token
	words := scan.AppendTokens(room[:0], text, scan.Runs)
	words = words[:min(len(words), len(room))]
	introduces := strings.HasSuffix(strings.TrimRight(text, "*_ "), ":")
	labels, negated, beside := 0, false, 0
	for i, w := range words {
		next := scan.At(words, i+1)
		switch {
		case w.Is("above", "except", "but", "not", "than", "besides", "waiting", "waits", "other", "others") || strings.HasPrefix(w.Rest, " !="):
			negated = negated || labels == 0 || w.Is("above", "other", "others")
		case next.IsNumber() && w.Is("pid"):
			h.pid = scan.Atoi(next.Text)
		case next.IsNumber() && isRankWord(w.Lower) && strings.HasPrefix(strings.TrimLeft(w.Rest, " =#_:[("), next.Text):
			labels++
			in.headingRank(&h, w, next)
		case w.Is("node", "host", "hostname", "on") && h.host == "":
			h.host = hostAfter(w)
		case h.count == 0 && (i == 0 || !isRankWord(words[i-1].Lower)):
			h.count = headingCount(words[i:], i > 0 && words[i-1].Is("other"))
			beside++
		}
	}
	// A sentence can name a rank in passing, and a program's own output often does.
	isHeading := introduces || beside <= 2 && !hasValue(text) || speaksOfHang(text, words)
	if labels > 1 || negated || !isHeading {
		h.rank, h.ranks = nobody.rank, ""
	}
	if !isHeading && h.pid == 0 {
		h.host, h.count = "", 0
		if labels > 0 || speaksOfGroup(words) {
			h.count = counted
		}
	}
	return h, labels > 0 || introduces || h.count > 0
}

// hostAfter reads the name in "on n012" and "node=alpha", or returns "".
func hostAfter(word scan.Token) string {
	name := strings.TrimLeft(word.Rest, " =:")
	name = strings.TrimRight(name[:scan.Span(name, isHostly)], ".")
	if name == "" || !isHost(name) || isRankWord(name) {
		return ""
	}
	if namesHost(name) || strings.HasPrefix(word.Rest, "=") {
		return name
	}
	return ""
}

// speaksOfHang reports whether a sentence is about a stack or a hang, as those are that people write above one.
// PyTorch's test harness prints "Process 2 timed out with traceback".
func speaksOfHang(text string, words []scan.Token) bool {
	isHangWord := func(t scan.Token) bool { return t.Is("stuck", "hang", "hangs", "hanged", "hanging", "hung") }
	return slices.ContainsFunc(words, isHangWord) || containsAny(strings.ToLower(text), "stack", "trace", "timed out", "(rank")
}

// hasValue reports whether something follows a label's colon: "rank 3: done".
func hasValue(text string) bool {
	at := strings.Index(text, ": ")
	return at > 0 && scan.IsDigit(text[at-1]) && scan.Any(text[at:], scan.IsLetter)
}

// headingRank reads the numbers after "rank" or its like.
func (in *input) headingRank(h *heading, label, number scan.Token) {
	n := scan.Atoi(number.Text)
	// People number processes from 0, and the kernel from far above.
	if label.Is("process", "proc") && n >= 1000 && n > in.processes+1 {
		h.pid = n
		return
	}
	set := number.Text + number.Rest[:scan.Span(number.Rest, func(c byte) bool { return scan.IsDigit(c) || c == ',' || c == '-' || c == ' ' })]
	if set = strings.TrimRight(set, ", -"); set != number.Text {
		if _, err := ranges.Parse(set); err == nil {
			h.ranks, stateOf[countHeadings](&in.states).listRanks = set, true
			return
		}
	}
	beginsList := hasAnyPrefix(number.Rest, " and ", " to ", "..") && label.Is("ranks", "tasks", "processes")
	if isRank(n) && len(number.Text) < 10 && !beginsList {
		h.rank = n
	}
}

// headingCount reads "4 processes", "5/8 of the processes" and, after "other", "three".
func headingCount(words []scan.Token, afterOther bool) int {
	n := scan.Atoi(words[0].Text)
	if !words[0].IsNumber() {
		n = slices.IndexFunc(counts, func(count string) bool { return words[0].Is(count) }) + 1
	}
	if n == 0 || afterOther {
		return n
	}
	for _, w := range words[1:min(len(words), 5)] {
		switch {
		case isRankWord(w.Lower):
			return n
		case !w.IsNumber() && !w.Is("of", "out", "the", "mpi", "other"):
			return 0
		}
	}
	return 0
}

// shellCommand reads "[me@node1 ~]$ pstack 1234" and its like.
func shellCommand(text string) (who owner, ok bool) {
	if !strings.ContainsAny(text, "$#>%") && !hasAnyPrefix(text, debuggers...) {
		return nobody, false
	}
	for _, debugger := range debuggers {
		prompt, arguments, found := strings.Cut(text, debugger)
		if prompt = trimBlanks(prompt); !found || prompt != "" && !strings.ContainsAny(prompt, "$#>%") {
			continue
		}
		who = nobody
		if m := pidWord().FindStringSubmatch(arguments); m != nil {
			who.pid = scan.Atoi(m[1])
		}
		for _, m := range promptHost().FindAllStringSubmatch(prompt, -1) {
			who.host = m[1] + m[2] + m[3]
		}
		return who, true
	}
	return nobody, false
}
