package agent

import (
	"os"
	"slices"
	"testing"

	"hangdump/collect/internal/logs"
	"hangdump/collect/snapshot"
)

func TestLogOnADeadMountIsPassedOver(t *testing.T) {
	t.Parallel()
	m := newMount(t)
	check(t, os.WriteFile(m.source+"/run.log", []byte("ERROR: out of reach\n"), 0o600))
	v := m.start(t, "sh", "-c", `exec "$0" spin 2>>run.log`, victimPath(t))
	request := pids(1, v.pid)
	request.Logs = &logs.Search{}
	has := func(s *snapshot.Snapshot, said string) bool {
		return slices.ContainsFunc(s.Events, func(e snapshot.Event) bool { return e.Text == said })
	}
	if s := collectApart(t, request); !has(s, "ERROR: out of reach") {
		t.Fatalf("while the mount lives: %+v", s.Events)
	}
	m.die(t)
	s := collectApart(t, request)
	wantCalls(t, last(only(t, s).Threads[0]), "main")
	if !has(s, "passed over: the file system does not answer") {
		t.Errorf("the log is not reported: %+v", s.Events)
	}
}
