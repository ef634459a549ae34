package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hangdump/collect/snapshot"
)

const maxRASJSON = 256 << 20 // bytes

// A rasJSON is a report as far as it has been read. It may stand amid other text.
type rasJSON struct {
	first *event
	text  []byte
	depth int
	row   int
}

type rasStatus struct {
	Communicators []struct {
		Hash    string   `json:"hash"`
		Size    int      `json:"size"`
		Ranks   []rasRow `json:"ranks"`
		Missing []rasRow `json:"missing_ranks"`
	} `json:"communicators"`
}

type rasRow struct {
	Rank   int            `json:"rank"`
	Host   string         `json:"host"`
	PID    int            `json:"pid"`
	GPU    int            `json:"nvml_dev"`
	Counts map[string]int `json:"collective_counts"`
	Status struct {
		Unresponsive bool `json:"unresponsive"`
		Dead         bool `json:"considered_dead"`
	} `json:"status"`
}

// beginsRASJSON goes by the first key that NCCL prints, or by the first that matters once the keys are sorted.
func beginsRASJSON(text string) bool {
	isOneLine := strings.HasPrefix(text, `{"`) && strings.Contains(text, `"nccl_version":`)
	return isOneLine || hasAnyPrefix(skipBlanks(strings.TrimPrefix(text, "{")), `"nccl_version":`, `"communicators": [`)
}

func (s *rasJSON) isOpen(l *line) bool {
	const maxDistance = 4 // rows
	return s != nil && s.first != nil && l.row-s.row <= maxDistance
}

func startsRASJSON(st *stream, l *line) bool {
	return findState[rasJSON](st.in.states).isOpen(l) || beginsRASJSON(l.text)
}

func readRASJSON(st *stream, l *line) {
	s, text := stateOf[rasJSON](&st.in.states), l.text
	if !s.isOpen(l) {
		s.endRun(st.in)
		s.first, text = st.in.newEvent(snapshot.WorkCount, l, nobody), "{"+strings.TrimPrefix(text, "{")
		s.first.Text = ""
	}
	s.row = l.row
	s.text = append(s.text, text...)
	if s.depth += strings.Count(text, "{") - strings.Count(text, "}"); s.depth <= 0 || len(s.text) > maxRASJSON {
		s.endRun(st.in)
	}
}

func (s *rasJSON) endRun(in *input) {
	if s.first == nil {
		return
	}
	var status rasStatus
	switch err := json.Unmarshal(s.text, &status); {
	case !bytes.Contains(s.text, []byte(`"nccl_version"`)) &&
		!bytes.Contains(s.text, []byte(`"collective_counts"`)): // another program's
	case err != nil:
		in.warn(fmt.Sprintf("NCCL's RAS report in %s is cut short or damaged, and was left out. "+
			"Save it as ncclras prints it, with its line breaks.", in.name))
		s.first.Kind, s.first.Text = snapshot.Detail, `"nccl_version": ...`
		in.logEvent(s.first)
	default:
		status.log(in, s.first)
	}
	*s = rasJSON{}
}

// A gpu tells the ranks of a job apart, also where one process has several.
type gpu struct {
	host     string
	pid, dev int
}

func (r rasRow) gpu() gpu { return gpu{r.Host, r.PID, r.GPU} }

// worldRanks goes by the first communicator that has every GPU.
func (s *rasStatus) worldRanks() map[gpu]int {
	ranks := map[gpu]int{}
	for _, comm := range s.Communicators {
		for _, row := range slices.Concat(comm.Ranks, comm.Missing) {
			ranks[row.gpu()] = snapshot.NoRank
		}
	}
	for _, comm := range s.Communicators {
		if comm.Size == len(ranks) {
			for _, row := range slices.Concat(comm.Ranks, comm.Missing) {
				if row.Rank >= 0 && isRank(row.Rank) {
					ranks[row.gpu()] = row.Rank
				}
			}
			break
		}
	}
	return ranks
}

func (s *rasStatus) log(in *input, first *event) {
	report, ranks := rasReport{first: first}, s.worldRanks()
	member := func(row rasRow) rasMember {
		host := maskedName(row.Host[:min(len(row.Host), maxHeading)])
		return rasMember{owner: owner{rank: ranks[row.gpu()], host: host, pid: max(row.PID, 0)}}
	}
	for _, comm := range s.Communicators {
		levels := map[string]map[int][]rasMember{}
		for _, row := range comm.Ranks {
			for operation, launched := range row.Counts {
				if levels[operation] == nil {
					levels[operation] = map[int][]rasMember{}
				}
				levels[operation][launched] = append(levels[operation][launched], member(row))
			}
		}
		for _, operation := range slices.Sorted(maps.Keys(levels)) {
			for _, launched := range slices.Sorted(maps.Keys(levels[operation])) {
				if members := levels[operation][launched]; len(levels[operation]) > 1 {
					report.counts = append(report.counts, &rasCount{
						comm: maskedName(strings.TrimPrefix(comm.Hash, "0x")), operation: maskedName(operation),
						launched: launched, ranks: len(members), members: members,
					})
				}
			}
		}
		for _, row := range comm.Missing {
			if (row.Status.Unresponsive || row.Status.Dead) && len(report.silent) < distinctEvents {
				report.silent = append(report.silent, member(row))
			}
		}
	}
	report.log(in, func(o owner) int { return o.rank })
}
