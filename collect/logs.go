package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"hangdump/collect/internal/launch"
	"hangdump/collect/internal/logs"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

const logTimeout = 10 * time.Second

// askedLogs returns the user's patterns as absolute ones, since agents work in another folder.
func (look Look) askedLogs() (patterns []logs.Pattern) {
	folder, _ := os.Getwd() // without one, a relative pattern matches nothing anyway
	for _, glob := range look.Logs {
		if !filepath.IsAbs(glob) {
			glob = filepath.Join(launch.Literal(folder), glob)
		}
		patterns = append(patterns, logs.Pattern{Glob: filepath.Clean(glob), Asked: true})
	}
	return patterns
}

// nodeSearch tells the agents on the nodes to read the ranks' own logs, or is nil.
func (look Look) nodeSearch() *logs.Search {
	if !look.JobLogs && len(look.Logs) == 0 {
		return nil
	}
	return &logs.Search{Patterns: look.askedLogs()}
}

// searchHere has a local agent search: it has the owner's rights, and can be left
// behind on a dead mount. What came before a failure is returned with it.
func (t *Target) searchHere(ctx context.Context, search logs.Search) (*snapshot.Snapshot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, logTimeout, errors.New("their file system did not answer"))
	defer cancel()
	var got gathered
	task := launch.Task{Args: order{Logs: &search}.args(ctx)}
	err := launch.LocalFleet(t.account).Run(ctx, task, func(result launch.Result) { got.Result = result })
	err = cmp.Or(err, got.decode(new(snapshot.Decoder)))
	if err == nil && got.Status != launch.Answered {
		err = errors.New(got.Reason)
	}
	return cmp.Or(got.part, &snapshot.Snapshot{}), err
}

// localLogs is what the job's output and the user's logs hold, as seen from this machine.
type localLogs struct {
	*snapshot.Snapshot
	unmatched []logs.Pattern
}

func (t *Target) readLogs(ctx context.Context, look Look) localLogs {
	var patterns []logs.Pattern
	if look.JobLogs && t.job != nil {
		for _, glob := range t.job.Logs {
			patterns = append(patterns, logs.Pattern{Glob: glob})
		}
	}
	patterns = append(patterns, look.askedLogs()...)
	if len(patterns) == 0 {
		return localLogs{Snapshot: &snapshot.Snapshot{}}
	}
	found, err := t.searchHere(ctx, logs.Search{Patterns: patterns, Parse: true})
	if err != nil {
		logs.NoteUnread(found, len(look.Logs) > 0, fmt.Sprintf("the logs were not read in full: %v", err))
		patterns = nil // it is not known which were tried
	}
	return localLogs{found, dropMatched(patterns, found)}
}

// dropMatched takes the events of the kind LogMatched out of s, and returns the patterns that have none.
func dropMatched(patterns []logs.Pattern, s *snapshot.Snapshot) []logs.Pattern {
	matched := map[string]bool{}
	for _, e := range s.Events {
		if e.Kind == snapshot.LogMatched {
			matched[e.File] = true
		}
	}
	s.Events = slices.DeleteFunc(s.Events, func(e snapshot.Event) bool { return e.Kind == snapshot.LogMatched })
	return slices.DeleteFunc(patterns, func(p logs.Pattern) bool { return matched[p.Glob] })
}

// addLogs joins the logs to the live job, and adds the errors of the ranks that have left.
func (t *Target) addLogs(ctx context.Context, look Look, live *snapshot.Snapshot, local localLogs) *snapshot.Snapshot {
	if look.nodeSearch() == nil {
		return live
	}
	for _, p := range dropMatched(local.unmatched, live) { // the others lie on the nodes' own disks
		logs.NoteUnread(local.Snapshot, p.Asked, fmt.Sprintf("no log at %s can be read from here; name the logs with --log", p.Glob))
	}

	// The job's output may end with the errors of an earlier step.
	worlds, asked := liveWorlds(live), look.askedLogs()
	isCurrent := len(worlds) == 0 || worldOf(worlds, "") != nil
	for _, e := range local.Events {
		isAsked := slices.ContainsFunc(asked, func(p logs.Pattern) bool {
			matches, _ := filepath.Match(p.Glob, e.File)
			return matches
		})
		if e.Kind.OfOwnLog() && (isAsked || isCurrent) {
			live.Events = append(live.Events, e)
		}
	}
	local.Events = slices.DeleteFunc(local.Events, func(e snapshot.Event) bool { return e.Kind.OfOwnLog() })

	for _, world := range worlds {
		if search, ok := searchForDeparted(live, world); ok {
			found, _ := t.searchHere(ctx, search) // the verdict on those ranks stands without their logs
			live.Events = append(live.Events, found.Events...)
		}
	}
	return withLogs(live, local.Snapshot)
}

// searchForDeparted looks for the logs of ranks that have left, in the working folder of one that stayed.
func searchForDeparted(live *snapshot.Snapshot, world *liveWorld) (search logs.Search, ok bool) {
	if !world.lacksRanks() || !world.Searched {
		return search, false
	}
	i := slices.IndexFunc(live.Processes, func(p snapshot.Process) bool { return p.World == world.Name && p.Program != nil })
	if i < 0 {
		return search, false
	}
	stayed := &live.Processes[i]
	for _, host := range live.Hosts {
		began, err := strconv.ParseInt(snapshot.Lookup(host.Facts, snapshot.HostBegan), 10, 64)
		if err == nil && host.Name == stayed.Host {
			return logs.Search{
				World: world.Name, Size: world.Size, Ranks: ranges.Between(0, world.Size-1).Minus(world.seen),
				Folder: stayed.Program.Folder, Since: time.Unix(began, 0),
			}, true
		}
	}
	return search, false
}
