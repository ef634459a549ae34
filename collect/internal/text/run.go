package text

import (
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/rankname"
)

// A run is one job step: what is logged under one id.
type run struct {
	id string // "job.step", "job" or ""
	processes
	events
	ended bool // the scheduler has ended it
}

const maxRuns = 256 // of one input

// runs sorts the lines of one input into runs.
type runs struct {
	current *run
	// An id shows mostly at the end of its run. So a failure that follows the end
	// of a run is set aside until an id says whose it is.
	before  *run
	done    []*run
	ofFirst *run
}

var stepID = lazily(`(?:\*\*\*(?:STEP|JOB)|StepId=|slurm\.pmix\.|jobstep|eventsinstep|\(s\)instep|Grantedjoballocation|Submittedbatchjob)(\d+(?:\.\d+)?)|\[jobid(\d+(?:\.\d+)?)\]|srun:job(\d+)(?:queued|hasbeen)`)

// idIn returns the job or step that a squeezed message names.
func idIn(squeezed string) string {
	if !containsAny(squeezed, "STEP", "JOB", "Step", "step", "slurm.pmix", "job") {
		return ""
	}
	m := stepID().FindStringSubmatch(squeezed)
	if m == nil {
		return ""
	}
	return strings.Clone(m[1] + m[2] + m[3])
}

// sameRun reports whether two ids can be one run's: a job's id fits its steps.
func sameRun(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+".") || strings.HasPrefix(b, a+".")
}

// enter says that the lines from here on are those of the run with this id.
func (in *input) enter(id string) {
	in.tail.Output.enter(id)
	rs := &in.runs
	if rs.before != nil {
		if sameRun(id, rs.before.id) {
			rs.current.id = rs.before.id
			rs.current.ended = true
		}
		rs.before = nil
	}
	if rs.current.id != "" && !sameRun(id, rs.current.id) {
		in.nextRun()
	}
	if len(id) > len(rs.current.id) {
		rs.current.id = id
	}
}

// setAside begins a run that may turn out to be the one that has just ended.
func (in *input) setAside() {
	if rs := &in.runs; rs.current.ended && rs.current.id != "" {
		rs.before = rs.current
		in.nextRun()
	}
}

func (in *input) nextRun() {
	in.flush()
	// Jobs that share a log can take turns very often.
	rs := &in.runs
	if i := slices.IndexFunc(rs.done, func(r *run) bool { return r.id == rs.current.id }); i >= 0 {
		in.placeFirst()
		rs.done[i].absorb(in.Reader, rs.current)
	} else {
		rs.done = append(rs.done, rs.current)
	}
	if len(rs.done) >= maxRuns {
		in.warn("Of a log with more than " + strconv.Itoa(maxRuns) + " runs, only the last ones were kept.")
		in.placeFirst()
		rs.done = slices.Delete(rs.done, 0, 1)
	}
	rs.current = &run{}
	in.streams = streams{}
	in.ordered, in.last = in.ordered[:1], in.anonymous
}

// closeRuns hands the input's runs to the Reader.
func (in *input) closeRuns() {
	rs := &in.runs
	if rs.before != nil {
		rs.current.id = rs.before.id
	}
	if _, confidence := rankname.OfFile(in.name, 0); confidence < rankname.Bare || len(rs.done) > 0 {
		in.placeFirst()
	}
	for _, r := range append(rs.done, rs.current) {
		into := in.runOf(r.id)
		into.absorb(in.Reader, r)
		if in.first != nil {
			in.numbered = append(in.numbered, numberedFile{in.first, into, in.name})
		}
	}
}

func (r *Reader) runOf(id string) *run {
	i := slices.IndexFunc(r.runs, func(known *run) bool { return known.id == id })
	if i < 0 {
		i, r.runs = len(r.runs), append(r.runs, &run{id: id})
	}
	return r.runs[i]
}

func (r *run) absorb(reader *Reader, other *run) {
	if len(r.records) == 0 {
		r.processes = other.processes
	} else {
		for _, p := range other.records {
			r.add(reader, p)
		}
	}
	for _, e := range other.list {
		r.log(reader, e)
	}
}
