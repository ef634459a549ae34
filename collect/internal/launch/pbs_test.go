package launch

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// testdata/openpbs holds what qstat -f of a real OpenPBS 23.06 printed, with shorter folder names.
func TestFindInOpenPBS(t *testing.T) {
	folder, err := filepath.Abs("testdata/openpbs")
	if err != nil {
		t.Fatal(err)
	}
	standIn(t, "echo 42001", "id")
	for _, c := range []struct{ id, script, want string }{
		{"6", "cat running.txt", `6.login 6 "" group "ocean" [node1 node2] [/home/alice/ocean.o6]`},
		{"4[1]", "cat subjob.txt", `4[1].login 4[1] "" group "" [node1] []`},
		{"2", "[ $1 = -x ] && exec cat finished.txt; cat finished-without-x.txt >&2; exit 35", `"finished" group "ocean" [node1 node2] [/home/alice/ocean.o2]`},
		{"4[]", "cat array.txt", "name one subjob, as in --job '4[1]'"},
		{"3", "cat held.txt", "has not started (state H)"},
		{"999", "cat unknown.txt >&2; exit 153", "unknown to PBS"},
	} {
		standIn(t, "cd "+quote(folder)+"; "+c.script, "qstat")
		job, err := pbs{}.Find(t.Context(), c.id)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %q group %q %v %v", job.ID, job.Key, job.Ended, job.Group, job.Hosts, job.Logs)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.id, got, c.want)
		}
	}
}
