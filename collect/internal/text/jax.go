package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// jax reads the messages of JAX's coordination service, and those of XLA's threads.
func jax() format {
	return format{
		rules: []rule{
			{first: "/#T", starts: startsTaskRow, read: readTaskRow},
			{first: digits, starts: startsTaskNumber, read: readTaskRow, inner: true},
		},
		patterns: []pattern{
			{
				key: "Barrier timed out", then: readBarrier,
				form: `Barrier timed out\. (Barrier_id|Id): (?P<id>.*?)(\.(Timed out|This usually|\\n|#|$)|$)`,
			},
			{key: "stopped sending heartbeats", then: readUnhealthy},
			{kind: snapshot.WaitTimeout, key: "Connect() timed out", then: inLibrary(snapshot.JAX, snapshot.JoinJAX)},
			{kind: snapshot.WaitTimeout, key: "/RegisterTask", form: `CoordinationService/RegisterTask`, then: readRegistration},
			{kind: snapshot.WaitTimeout, key: "Termination timeout for", open: true, then: inLibrary(snapshot.JAX, "")},
			{
				kind: snapshot.Stall, key: "may be stuck", open: true, then: stallsIn(snapshot.JAX),
				form: `This thread has been waiting for .* and may be stuck`,
			},
			{key: "Thread is unstuck", then: resumes(snapshot.JAX)},
		},
	}
}

// A taskList is a message of the coordination service, whose list of tasks follows line by line.
type taskList struct {
	said    *event
	row     int
	listing bool
	tasks   []int
}

func (in *input) beginTaskList(e *event, kind snapshot.EventKind, listing bool) *taskList {
	s := stateOf[taskList](&in.states)
	s.endRun(in)
	kept := *e
	kept.Kind = kind
	*s = taskList{said: &kept, row: in.message.row + in.message.parts, listing: listing}
	return s
}

func readBarrier(st *stream, m *match, e *event) {
	if strings.Contains(m.text, `"grpc_message"`) && findState[taskList](st.in.states) != nil {
		return // gRPC's copy of the message above
	}
	s := st.in.beginTaskList(e, snapshot.WaitTimeout, false)
	name := "a barrier"
	switch id := m.field("id"); {
	case containsAny(id, "Client_Connect", "tasks_to_register"):
		name = snapshot.JoinJAX
	case strings.HasPrefix(id, "Shutdown"):
		name = snapshot.LeaveJAX
	}
	inLibrary(snapshot.JAX, name)(st, m, s.said)
	s.read(m.text)
}

func readUnhealthy(st *stream, m *match, e *event) {
	s := st.in.beginTaskList(e, snapshot.Unresponsive, true)
	inLibrary(snapshot.JAX, "")(st, m, s.said)
	s.read(m.text[m.at[1]:])
}

// readRegistration drops the line where it only ends a barrier's message.
func readRegistration(st *stream, m *match, e *event) {
	if findState[taskList](st.in.states) != nil {
		e.Kind = ""
		return
	}
	inLibrary(snapshot.JAX, snapshot.JoinJAX)(st, m, e)
}

// startsTaskRow: "/job:jax_worker/replica:0/task:3", or the lines before those.
func startsTaskRow(_ *stream, l *line) bool {
	return hasAnyPrefix(l.text, "/job:", "# of tasks that reached", "The first task at the barrier", "Timed out task names")
}

// startsTaskNumber: a bare "3", as later releases list a task.
func startsTaskNumber(st *stream, l *line) bool {
	s := findState[taskList](st.in.states)
	return s != nil && s.listing && l.row-s.row <= 1 && scan.All(l.text, scan.IsDigit)
}

func readTaskRow(st *stream, l *line) {
	if s := findState[taskList](st.in.states); s != nil && s.said != nil && l.row-s.row <= 4 {
		s.row, st.in.hasPassage = l.row, true
		s.read(squeeze(l.text))
	}
}

var (
	tasksArrived = lazily(`reachedthebarrier:(\d+)/(\d+)`)
	taskName     = lazily(`/task:(\d+)|^(\d+)$`)
)

func (s *taskList) read(squeezed string) {
	if m := tasksArrived().FindStringSubmatch(squeezed); m != nil {
		s.said.Count, s.said.Operation.GroupSize = scan.Atoi(m[1]), scan.Atoi(m[2])
	}
	if _, list, found := strings.Cut(squeezed, "tasknames:"); found {
		s.listing, squeezed = true, list
	}
	if !s.listing || len(s.tasks) > maxExpanded {
		return
	}
	for _, m := range taskName().FindAllStringSubmatch(squeezed, -1) {
		if task := scan.Atoi(m[1] + m[2]); isRank(task) {
			s.tasks = append(s.tasks, task)
		}
	}
}

func (s *taskList) endRun(in *input) {
	if s.said != nil {
		s.said.About.Ranks = ranges.Of(s.tasks...)
		in.logEvent(s.said)
	}
	*s = taskList{}
}
