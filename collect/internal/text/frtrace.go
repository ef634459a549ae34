package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// frTrace reads what torchfrtrace, the analyser of the Flight Recorder's dumps, prints of a collective.
func frTrace() format {
	return format{rules: []rule{
		{first: "NCI", starts: startsDiagnosis, read: readDiagnosis},
		{first: letters + "<", starts: startsDiagnosisRow, read: readDiagnosisRow, inner: true},
	}}
}

// A diagnosis is the analyser's lines on one collective.
type diagnosis struct {
	said                       *event
	place                      place
	row                        int
	expected, absent, culprits ranges.Set
	stack                      path
	judged                     map[string]bool // the groups; in each, the later collectives only follow from the first
}

func startsDiagnosis(_ *stream, l *line) bool {
	return hasAnyPrefix(l.text, "Not all ranks joining collective", "Input/output mismatch in the collective") ||
		strings.HasPrefix(l.text, "Collective ") && strings.HasSuffix(l.text, " errors")
}

var sequenceNumber = lazily(`(?:sequence number:?|ollective) (\d+)`)

func readDiagnosis(st *stream, l *line) {
	s := stateOf[diagnosis](&st.in.states)
	s.endRun(st.in)
	st.in.hasPassage = true
	s.said, s.place, s.row = st.in.newEvent(snapshot.CallsDiffer, l, nobody), l.place, l.row
	s.said.Operation.Library = snapshot.C10d
	if m := sequenceNumber().FindStringSubmatch(l.text); m != nil {
		s.said.Operation.Sequence = snapshot.ParseArg(m[1])
	}
}

var (
	diagnosisRow = lazily(`^(internal record id|group info|collective|missing ranks|total \w+ numel|\w+put sizes|world size|expected ranks|` +
		`collective state|error msg|collective stack trace): ?(.*)|^(\S+) at (\S+):(\d+)$`)
	culpritRank = lazily(`Culprit rank (\d+)`)
)

func startsDiagnosisRow(st *stream, l *line) bool {
	s := findState[diagnosis](st.in.states)
	return s != nil && s.said != nil && l.row-s.row <= 3 && diagnosisRow().MatchString(l.text)
}

func readDiagnosisRow(st *stream, l *line) {
	s, m := stateOf[diagnosis](&st.in.states), diagnosisRow().FindStringSubmatch(l.text)
	if s.said == nil { // the message above this line has ended its run
		return
	}
	s.row = l.row
	op, value := &s.said.Operation, maskedName(m[2])
	switch m[1] {
	case "group info":
		op.Group, _, _ = strings.Cut(strings.Clone(value), ":")
	case "collective": // "nccl:all_reduce"
		op.Name = strings.Clone(value[strings.IndexByte(value, ':')+1:])
	case "input sizes":
		op.Shape = strings.Clone(value[:min(len(value), maxQuote)])
	case "missing ranks":
		s.absent, _ = ranges.Parse(squeeze(strings.Trim(value, "{}[]"))) // a damaged list names nobody
	case "expected ranks":
		s.expected, _ = ranges.Parse(squeeze(strings.Trim(value, "{}[]")))
	case "error msg":
		var ranks []int
		for _, culprit := range culpritRank().FindAllStringSubmatch(value, -1) {
			if rank := scan.Atoi(culprit[1]); isRank(rank) {
				ranks = append(ranks, rank)
			}
		}
		s.culprits, s.said.Text = ranges.Of(ranks...), st.in.newEvent("", l, nobody).Text
	case "":
		st.in.stacks.push(&s.stack, frame{name: m[3], file: m[4], line: scan.Atoi(m[5]), verbatim: true})
	}
}

func (s *diagnosis) endRun(in *input) {
	e, judged := s.said, s.judged
	if judged == nil {
		judged = map[string]bool{}
	}
	if e != nil && !judged[e.Operation.Group] {
		judged[e.Operation.Group] = true
		s.log(in, e)
	}
	*s = diagnosis{judged: judged}
}

func (s *diagnosis) log(in *input, e *event) {
	present := s.expected.Minus(s.absent).Minus(s.culprits)
	if e.Operation.GroupSize = s.expected.Len(); strings.HasPrefix(e.Text, "Not all") || !s.absent.IsZero() {
		e.Kind, e.About.Ranks, e.Count = snapshot.WaitTimeout, s.absent, present.Len()
	} else if e.About.Ranks = present; !s.culprits.IsZero() {
		others := *e
		others.About.Ranks, others.Operation = s.culprits, snapshot.Operation{Library: snapshot.C10d}
		in.logEvent(&others)
	}
	in.logEvent(e)
	stack := traceback{frames: s.stack.at}
	if stack.communicates() && !present.IsZero() {
		who := owner{rank: snapshot.NoRank, ranks: present.String()}
		in.add(&record{owner: who, place: s.place, style: tracebackStyle,
			threads: []snapshot.Thread{{Samples: in.stacks.samples(&s.stack)}}})
	}
}
