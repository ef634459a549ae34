package text

import (
	"strings"

	"hangdump/collect/internal/scan"
)

// Container tools put a container's name before each line of its output. It is taken
// for a host, since each container has process ids of its own.

// cutServiceLabel reads Docker Compose's and Swarm's "worker-1  | ". Rest follows the name.
func (in *input) cutServiceLabel(name, rest string, l *line) (string, bool) {
	rest, ok := strings.CutPrefix(skipBlanks(rest), "|")
	if !ok || rest != "" && !isBlank(rest[0]) || name[0] < 'a' || !l.unlabelled() {
		return rest, false
	}
	// A table has more bars, and its rows do not begin alike.
	stem := strings.TrimRight(name, digits)
	isReplica := stem != name && hasAnySuffix(stem, "-", "_")
	if !isReplica && !stateOf[services](&in.states).recurs(name, in.head) {
		return rest, false
	}
	l.host = name
	return rest, true
}

// services are the names that stand before a bar on several lines of an input's head.
type services struct{ lines map[string]int }

func (s *services) recurs(name, head string) bool {
	if s.lines == nil {
		s.lines = map[string]int{}
		for text := range strings.Lines(head) {
			text, _ = unquote(strings.TrimSuffix(text, "\n"))
			if first, rest := cutField(skipBlanks(text)); strings.HasPrefix(rest, "|") {
				s.lines[first]++
			}
		}
	}
	return s.lines[name] > 2
}

// podOf reads what kubectl logs --prefix has in its brackets: "pod/train-0/main".
func podOf(inner string) (pod string, ok bool) {
	rest, ok := strings.CutPrefix(inner, "pod/")
	pod, _, _ = strings.Cut(rest, "/")
	return pod, ok && scan.All(pod, isHostly)
}

// cutStreamMark takes off the "stdout F " that follows the time in the log files of containerd and CRI-O.
func cutStreamMark(s string) string {
	if hasAnyPrefix(s, "stdout F", "stderr F", "stdout P", "stderr P") {
		return s[len("stdout F"):]
	}
	return s
}
