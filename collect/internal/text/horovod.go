package text

import (
	"maps"
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// horovod reads the warnings of Horovod's stall inspector. After their heading, a row gives each
// rank that is missing and the tensors that it has not submitted: "11: [allreduce.bias, ...]".
func horovod() format {
	return format{
		rules: []rule{
			{first: "MS", starts: startsStalledRanks, read: func(st *stream, l *line) { st.in.stalledRanks(l).row = l.row }},
			{first: "[" + digits, starts: startsStalledRank, read: readStalledRank},
		},
		patterns: []pattern{
			{key: "One or more tensors were submitted", open: true, then: readStallHeading},
			{key: "[missing ranks:", form: `\[missing ranks: {ranks}\]`, then: readStalledTensor}, // before release 0.16
			{
				kind: snapshot.CallsDiffer, key: ", but another rank", open: true, then: inLibrary(snapshot.Horovod, ""),
				form: `Mismatched .*: One rank .*, but another rank`,
			},
			{kind: snapshot.PeerLost, key: "Horovod has been shut down", open: true, then: inLibrary(snapshot.Horovod, "")},
		},
	}
}

// A stallReport is the inspector's latest warning, which replaces those before it.
type stallReport struct {
	said     *event
	row      int
	lacking  map[string][]int // the ranks, by the tensors that they lack
	shutdown bool
}

func (in *input) stalledRanks(l *line) *stallReport {
	s := stateOf[stallReport](&in.states)
	if s.said == nil || l.row-s.row > 8 {
		*s = stallReport{said: in.newEvent(snapshot.Stall, l, nobody), lacking: map[string][]int{}}
	}
	return s
}

func readStallHeading(st *stream, _ *match, e *event) {
	said := *e
	last := st.in.message.row + st.in.message.parts
	*stateOf[stallReport](&st.in.states) = stallReport{said: &said, row: last, lacking: map[string][]int{}}
}

func startsStalledRanks(st *stream, l *line) bool {
	if l.text == "Missing ranks:" {
		return findState[stallReport](st.in.states) != nil || strings.Contains(st.in.message.squeezed, "Oneormoretensors")
	}
	return l.text == "Stalled ranks:"
}

// stalledRow goes by the line as it was written, since its "11: " is taken for a label.
var stalledRow = lazily(`(\d+)(!?): \[([^\[]*)$`)

func startsStalledRank(st *stream, l *line) bool {
	if last := l.text[len(l.text)-1]; last != ']' && last != ',' {
		return false
	}
	s := findState[stallReport](st.in.states)
	isNear := s != nil && l.row-s.row <= 4 || st.in.message.open && strings.HasSuffix(st.in.message.squeezed, "ranks:")
	return isNear && stalledRow().MatchString(l.raw)
}

func readStalledRank(st *stream, l *line) {
	s, m := st.in.stalledRanks(l), stalledRow().FindStringSubmatch(l.raw)
	s.row, s.shutdown = l.row, s.shutdown || m[2] != ""
	s.add(maskedName(strings.Trim(m[3], "], \t")), scan.Atoi(m[1]))
}

func readStalledTensor(st *stream, _ *match, e *event) {
	s := st.in.stalledRanks(&st.in.message.line)
	s.row = st.in.message.row
	before, _, _ := strings.Cut(e.Text, " [missing")
	if e.About.Ranks.Len() <= distinctEvents {
		s.add(strings.TrimPrefix(before[strings.LastIndexByte(before, ' ')+1:], "ops:"), slices.Collect(e.About.Ranks.All())...)
	}
}

func (s *stallReport) add(tensors string, ranks ...int) {
	if len(s.lacking) < distinctEvents && !slices.ContainsFunc(ranks, func(rank int) bool { return !isRank(rank) }) {
		tensors = strings.Clone(tensors[:min(len(tensors), maxQuote)])
		s.lacking[tensors] = append(s.lacking[tensors], ranks...)
	}
}

// endRun logs a stall for each list of tensors. Its writer is the coordinator, which may be missing itself.
func (s *stallReport) endRun(in *input) {
	if s.said == nil {
		return
	}
	s.said.Kind, s.said.Reporter, s.said.Operation.Library = snapshot.Stall, snapshot.Party{}, snapshot.Horovod
	if s.shutdown {
		s.said.Kind = snapshot.WaitTimeout
	}
	if len(s.lacking) == 0 {
		in.logEvent(s.said)
	}
	for _, tensors := range slices.Sorted(maps.Keys(s.lacking)) {
		e := *s.said
		e.About.Ranks, e.Operation.Shape = ranges.Of(s.lacking[tensors]...), tensors
		in.logEvent(&e)
	}
	*s = stallReport{}
}
