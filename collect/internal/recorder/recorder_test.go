package recorder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	pickle "github.com/kisielk/og-rek"
	"golang.org/x/text/encoding/unicode"

	"hangdump/collect/snapshot"
)

// These dumps are made up after torch's source, to have NCCL's too. fixtures/ reads those that torch writes.

type fields = map[string]any

// entry returns one of NCCL's in the group "7", whose local id is 2.
func entry(title string, collective, p2p int64, state string) fields {
	return fields{
		"pg_id": int64(2), "process_group": []any{"7", "pipeline"}, "collective_seq_id": collective, "p2p_seq_id": p2p,
		"profiling_name": "nccl:" + title, "is_p2p": strings.ContainsAny(title, "<>"), "state": state, "retired": state == "completed",
		"input_sizes": []any{[]any{int64(2), int64(3)}, []any{}}, "input_dtypes": []any{"Half", "Half"}, "time_created_ns": int64(1758610505947721376),
		"frames": []any{fields{"name": "step", "filename": "/src/train.py", "line": int64(9)}, fields{"name": "run", "filename": "??", "line": int64(0)}},
	}
}

func dumpOf(enqueued, completed int64, entries ...any) fields {
	return fields{
		"version": "2.10", "pg_config": fields{"7": fields{"name": "7", "desc": "pipeline", "ranks": "[4, 0, 8]"}},
		"pg_status": fields{"2": fields{"last_enqueued_collective": enqueued, "last_completed_collective": completed}},
		"entries":   append([]any{}, entries...),
	}
}

func asJSON(t testing.TB, dump fields) []byte {
	data, err := json.Marshal(dump)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func asPickle(t testing.TB, dump fields) []byte {
	var data bytes.Buffer
	if err := pickle.NewEncoderWithConfig(&data, &pickle.EncoderConfig{Protocol: 2}).Encode(dump); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func read(data []byte, paths ...string) (*snapshot.Snapshot, error) {
	var r Reader
	for _, path := range paths {
		if err := r.Add(path, bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	s := &snapshot.Snapshot{}
	r.AddTo(s)
	return s, nil
}

func callsIn(r *snapshot.Recording) string {
	var calls []string
	for _, c := range r.Calls {
		text := fmt.Sprint(c.Operation, "#", c.Sequence)
		if c.Peer.Known() {
			text += fmt.Sprint("@", c.Peer.Value)
		}
		if c.State == snapshot.CallPending {
			text += "?"
		}
		calls = append(calls, text)
	}
	return strings.Join(calls, " ")
}

func TestStatesOfCalls(t *testing.T) {
	const queued, done = "scheduled", "completed"
	timedOut := entry("all_reduce_barrier", 5, 0, "started")
	timedOut["retired"] = true
	for _, c := range []struct {
		name, want string
		dump       fields
	}{
		{"one that has timed out", "all_reduce#4 barrier#5?", dumpOf(5, 4, entry("all_reduce", 4, 0, done), timedOut)},
		{"peers count within the group", "send#1@8? recv#2@0?", dumpOf(2, -1, entry("send 0->2", 0, 1, queued), entry("recv 0<-1", 0, 2, queued))},
		{"a batch of sends that has completed", "send#3@8 recv#3@0 all_reduce#5?", dumpOf(5, 3,
			entry("send 0->2", 4, 3, queued), entry("recv 0<-1", 4, 3, queued), entry("coalesced", 4, 3, done), entry("all_reduce", 5, 3, queued))},
		{"one that has not", "all_reduce#4 send#3@8?", dumpOf(3, 4, entry("all_reduce", 4, 2, done), entry("send 0->2", 4, 3, queued), entry("coalesced", 4, 3, queued))},
		{"only active entries of batches", "send#3@8 send#4@8?", dumpOf(4, 3, entry("send 0->2", 0, 3, queued), entry("send 0->2", 0, 4, queued), entry("coalesced", 0, 4, queued))},
		{"a batch of collectives", "coalesced#4 coalesced#5?", dumpOf(5, 4,
			entry("_broadcast_oop", 4, 0, queued), entry("coalesced", 4, 0, done), entry("_broadcast_oop", 5, 0, queued), entry("coalesced", 5, 0, queued))},
	} {
		for form, data := range map[string][]byte{"JSON": asJSON(t, c.dump), "pickle": asPickle(t, c.dump)} {
			s, err := read(data, "trace_4")
			if err != nil || !IsDump(data) {
				t.Fatalf("%s as %s: %v", c.name, form, err)
			}
			if got := callsIn(s.Processes[0].Recording); got != c.want {
				t.Errorf("%s as %s: got %s, want %s", c.name, form, got, c.want)
			}
		}
	}
}

var usual = dumpOf(5, 4, entry("all_reduce", 5, 0, "scheduled"))

func TestFormsGiveTheSame(t *testing.T) {
	indented, _ := json.MarshalIndent(usual, "", "\t")
	windows := bytes.ReplaceAll(indented, []byte("\n"), []byte("\r\n"))
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
	for i, data := range [][]byte{asPickle(t, usual), asJSON(t, usual), append([]byte("\ufeff\n"), windows...), wide} {
		s, err := read(data, "trace_4")
		if err != nil || !IsDump(data) {
			t.Fatal(i, err)
		}
		r := s.Processes[0].Recording
		g, c := r.Groups[0], r.Calls[0]
		got := fmt.Sprint(g.Library, " ", g.Name, " ", g.Description, " ", g.Members, " ", c.DataType, c.Shape, c.Elements.Value, len(c.Stack.Frames), c.Time.Year())
		if want := "NCCL 7 pipeline 0,4,8 Half[2 3] 7 1 2025"; got != want {
			t.Errorf("form %d: got %q, want %q", i, got, want)
		}
	}
}

func TestOtherFilesAreNoDumps(t *testing.T) {
	for _, head := range []string{
		"", "\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02}q\x00(X\x10\x00\x00\x00protocol_version",
		`{"schemaVersion": 1, "distributedInfo": {"backend": "nccl", "pg_config": [{"pg_name": "0"}]}}`,
		`[rank0]: dumped {"pg_status": {}}`,
	} {
		if IsDump([]byte(head)) {
			t.Errorf("%q passes for a dump", head)
		}
	}
}

func TestRanksAndRunsByNames(t *testing.T) {
	for paths, want := range map[string]string{
		"nccl_trace_rank_8 nccl_trace_rank_0": "0 8",
		"job77_2026/_dump_4.json.gz trace8":   "4 8",
		"rank4/trace rank_8.step100":          "4 8",
		"node1/trace_0 node2/trace_8":         "0 8",
		"a/trace_0 b/trace_0 b/trace_4":       "a/trace_*:0 b/trace_*:0 b/trace_*:4",
	} {
		s, err := read(asJSON(t, usual), strings.Fields(paths)...)
		if err != nil {
			t.Fatal(paths, err)
		}
		var got []string
		for _, p := range s.Processes {
			got = append(got, strings.TrimPrefix(fmt.Sprint(p.World, ":", p.Rank), ":"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", paths, got, want)
		}
	}
}

func TestDumpsJoinTheRanksOfALog(t *testing.T) {
	var r Reader
	for _, path := range []string{"trace_0", "trace_4"} {
		if err := r.Add(path, bytes.NewReader(asJSON(t, usual))); err != nil {
			t.Fatal(err)
		}
	}
	log := &snapshot.Snapshot{Worlds: []snapshot.World{{Name: "1"}, {Name: "2"}}, Processes: []snapshot.Process{{World: "1"}, {World: "2"}}}
	r.AddTo(log)
	if p := log.Processes; len(p) != 3 || p[0].Recording != nil || p[1].Recording == nil || p[2].World != "2" || p[2].Rank != 4 {
		t.Errorf("got %+v", p)
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	whole, pickled := asJSON(t, usual), asPickle(t, usual)
	for _, c := range []struct {
		path, want string
		data       []byte
	}{
		{"trace", "does not say whose it is", whole},
		{"trace_5", "rank 5, which is not in the dump's groups", whole},
		{"trace_4", "cut short", whole[:len(whole)/2]},
		{"trace_4", "cut short", pickled[:len(pickled)-1]},
		{"trace_4", "damaged", slices.Concat(pickled[:3], []byte{0xff}, pickled[3:])},
		{"trace_4", "TORCH_FR_BUFFER_SIZE", []byte(`{"pg_config": {}, "pg_status": {}, "entries": []}`)},
		{"trace_4", "includeCollectives", []byte(`{"pg_status": {"0": {}}}`)},
		{"trace_4", "torch 2.4 and later", []byte(`{"pg_config": {}, "entries": [{"seq_id": 1}]}`)},
		{"trace_4", "entry 0 of", bytes.Replace(whole, []byte("nccl:"), nil, 1)},
		// What would run a command in Python is only data here.
		{"trace_4", "is empty", []byte("\x80\x02cos\nsystem\nX\x09\x00\x00\x00pg_status\x85R.")},
	} {
		if _, err := read(c.data, c.path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s of %.40q: got %v, want %q", c.path, c.data, err, c.want)
		}
	}
}

func FuzzDump(f *testing.F) {
	batch := dumpOf(5, 3, entry("send 0->2", 4, 3, "scheduled"), entry("coalesced", 4, 3, "completed"), entry("all_reduce", 5, 3, "started"))
	f.Add(asJSON(f, batch))
	f.Add(asPickle(f, batch))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := read(data, "trace_4")
		if err != nil {
			return
		}
		r := s.Processes[0].Recording
		for _, call := range r.Calls {
			if call.Group < 0 || call.Group >= len(r.Groups) {
				t.Errorf("%+v has no group", call)
			}
		}
	})
}
