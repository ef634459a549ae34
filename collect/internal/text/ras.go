package text

import (
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// ras reads the saved reports of NCCL's RAS subsystem, as text here and as JSON in ras_json.go.
func ras() format {
	return format{rules: []rule{
		{first: `"{}]`, starts: startsRASJSON, read: readRASJSON},
		{first: "JCMD#", starts: startsRASSection, read: readRASRow},
		{first: "PRT" + digits, starts: startsRASRow, read: readRASRow, inner: true},
	}}
}

// A rasReport is one answer to a status request.
type rasReport struct {
	first  *event
	row    int
	gpus   int // of the job, or 0
	counts []*rasCount
	silent []rasMember

	// These are of the section that is being read.
	comm, operation string
	inSummary       bool
	inErrors        bool
}

// A rasCount is the ranks of a communicator that have launched equally many operations of one type.
type rasCount struct {
	comm, operation string
	launched, ranks int
	members         []rasMember // the text lists only small minorities
}

// A rasMember is a process, with its rank within a communicator.
type rasMember struct {
	owner
	comm string
	said *event
}

var (
	rasSection = lazily(`^#\d+-\d+ \(([[:xdigit:]]+)\) ([A-Z]+)`)
	rasSummary = lazily(`^\d+ +\d+ +(?:\d+ +\d+ +)?(\d+)$`)
	rasLevel   = lazily(`^(?:(\d+) ranks have|Rank (\d+) has) (?:launched up to operation (\d+)|not launched any)`)
	rasRank    = lazily(`^Rank (\d+) .*?-- (?:GPU .*? managed by process (\d+) on node (\S+)|\[)`)
	rasProcess = lazily(`^Process (\d+) on node (\S+) managing GPU`)
)

func startsRASSection(_ *stream, l *line) bool {
	if l.text[0] == '#' {
		return strings.IndexByte(l.text[:min(len(l.text), 5)], '-') > 0 && rasSection().MatchString(l.text)
	}
	return l.text == "Job summary" || l.text == "DEAD" ||
		hasAnyPrefix(l.text, "Communicators... (", "Communicator ranks have different", "Missing communicator data from")
}

func startsRASRow(st *stream, l *line) bool {
	s := findState[rasReport](st.in.states)
	if s == nil || s.first == nil || l.row-s.row > 12 {
		return false
	}
	return rasProcess().MatchString(l.text) || rasRank().MatchString(l.text) || rasLevel().MatchString(l.text) ||
		strings.HasPrefix(l.text, "The missing rank") || strings.Contains(l.text, "considered dead (") ||
		s.inSummary && rasSummary().MatchString(l.text)
}

func readRASRow(st *stream, l *line) {
	in, text := st.in, l.text
	in.hasPassage = true
	s := stateOf[rasReport](&in.states)
	isListing := strings.HasPrefix(text, "Communicators...")
	if text == "Job summary" || isListing && !s.inSummary {
		s.endRun(in)
		s.inSummary = !isListing
	}
	if s.row = l.row; s.first == nil && text != "Job summary" && !s.inSummary || isListing {
		s.first = in.newEvent(snapshot.WorkCount, l, nobody)
	}
	switch {
	case text == "Job summary": // many programs print these words
		s.first = in.newEvent("", l, nobody)
	case text == "DEAD":
		if s.first.clock == l.clock {
			s.first.Kind = "" // and this one
		}
	case isListing:
		s.inSummary = false
	case text[0] == '#':
		m := rasSection().FindStringSubmatch(text)
		s.first.Kind, s.comm, s.operation, s.inErrors, s.inSummary = snapshot.WorkCount, strings.Clone(m[1]), "", false, false
	case strings.HasPrefix(text, "Communicator ranks"):
		if name, ok := strings.CutSuffix(text, " operation counts"); ok {
			s.operation = strings.Clone(name[strings.LastIndexByte(name, ' ')+1:])
		} else {
			s.operation = ""
		}
	case strings.Contains(text, "job process"):
		s.first.Kind, s.comm, s.operation, s.inErrors = snapshot.WorkCount, "", "", true
	case strings.HasPrefix(text, "Missing"):
		s.operation, s.inErrors = "", true
	case s.inSummary:
		if m := rasSummary().FindStringSubmatch(text); m != nil {
			s.gpus = scan.Atoi(m[1])
		}
	default:
		s.readMember(in, l)
	}
}

func (s *rasReport) readMember(in *input, l *line) {
	if m := rasLevel().FindStringSubmatch(l.text); m != nil && s.operation != "" && len(s.counts) < distinctEvents {
		s.counts = append(s.counts, &rasCount{comm: s.comm, operation: s.operation, launched: scan.Atoi(m[3]),
			ranks: max(scan.Atoi(m[1]), 1)})
	}
	member := rasMember{owner: nobody, comm: s.comm, said: in.newEvent("", l, nobody)}
	if m := rasRank().FindStringSubmatch(l.text); m != nil {
		member.owner = owner{rank: scan.Atoi(m[1]), pid: scan.Atoi(m[2]), host: maskedName(m[3])}.clone()
	} else if m := rasProcess().FindStringSubmatch(l.text); m != nil {
		member.pid, member.host = scan.Atoi(m[1]), strings.Clone(maskedName(m[2]))
	} else {
		return
	}
	switch n := len(s.counts); {
	case !isRank(member.rank):
	case s.inErrors && len(s.silent) < distinctEvents:
		s.silent = append(s.silent, member)
	case s.operation != "" && n > 0 && len(s.counts[n-1].members) < s.counts[n-1].ranks:
		s.counts[n-1].members = append(s.counts[n-1].members, member)
	}
}

// worldRanks returns the ranks of the processes that are listed in a communicator of all GPUs.
// An excerpt does not give their number, and its only communicator is then taken for that.
func (s *rasReport) worldRanks() map[owner]int {
	sizes, comms := map[[2]string]int{}, map[string]bool{}
	for _, c := range s.counts {
		sizes[[2]string{c.comm, c.operation}] += c.ranks
		comms[c.comm] = true
	}
	ranks := map[owner]int{}
	for _, c := range s.counts {
		if sizes[[2]string{c.comm, c.operation}] == s.gpus || s.gpus == 0 && len(comms) == 1 {
			for _, m := range c.members {
				ranks[m.owner] = m.rank
				ranks[owner{host: m.host, pid: m.pid, rank: snapshot.NoRank}] = m.rank
			}
		}
	}
	return ranks
}

func (s *rasReport) endRun(in *input) {
	if s.first != nil && s.first.Kind != "" {
		ranks := s.worldRanks()
		s.log(in, func(o owner) int {
			for _, key := range []owner{o, {host: o.host, pid: o.pid, rank: snapshot.NoRank}} {
				if rank, ok := ranks[key]; ok && (key == o || o.pid != 0) {
					return rank
				}
			}
			return snapshot.NoRank
		})
	}
	*s = rasReport{}
}

// log gives an event for the report itself, one for each count, and one for each process that did not answer.
func (s *rasReport) log(in *input, worldRank func(owner) int) {
	s.first.Reporter, s.first.Operation.Library = snapshot.Party{}, snapshot.NCCL
	s.first.setFact(snapshot.EventReport, strconv.Itoa(s.first.clock))
	in.logEvent(s.first)
	about := func(members ...rasMember) *event {
		e := new(*s.first)
		var ranks []int
		hosts := map[string]bool{"": true}
		for _, m := range members {
			if ranks = append(ranks, worldRank(m.owner)); !hosts[m.host] {
				hosts[m.host], e.About.Hosts = true, append(e.About.Hosts, m.host)
			}
		}
		e.About.Ranks, e.Text = ranges.Of(ranks...), ""
		if len(members) == 1 {
			e.About.PID = members[0].pid
		}
		if len(members) > 0 && members[0].said != nil {
			e.Text, e.Line = members[0].said.Text, members[0].said.Line
		}
		return e
	}
	for _, c := range s.counts {
		e := about(c.members...)
		e.Count, e.Operation.Group, e.Operation.Name = c.ranks, c.comm, c.operation
		e.Operation.Enqueued = snapshot.Arg{Value: int64(c.launched), Source: snapshot.Printed}
		in.logEvent(e)
	}
	for i, m := range s.silent {
		isListed := func(other rasMember) bool { return other.pid == m.pid && other.host == m.host }
		if m.pid != 0 && !slices.ContainsFunc(s.silent[:i], isListed) {
			e := about(m)
			e.Kind = snapshot.Unresponsive
			in.logEvent(e)
		}
	}
}
