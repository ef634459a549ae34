package collect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"hangdump/collect/internal/launch"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

// longLook is the longest look that can share a launch with a silent host.
const longLook = 4 * time.Second

func (look Look) isLong() bool { return time.Duration(look.Samples-1)*look.Interval > longLook }

// sample reads the target, and accounts for the ranks of a job that it did not find.
func (t *Target) sample(ctx context.Context, look Look) (*snapshot.Snapshot, error) {
	// This stands in for the roll call, and saves taking a long look twice.
	if t.job != nil && look.isLong() && t.hosts > 1 && !t.fleet.HasRun() {
		t.followStrays(t.takeCensus(ctx))
	}
	s, whole, err := t.runAgents(ctx, look)
	if err != nil || t.job == nil {
		return s, err
	}
	var c census
	absent := absentRanks(s)
	if whole && len(absent) > 0 && !t.job.Loose {
		if c = t.takeCensus(ctx); t.followStrays(c) && ctx.Err() == nil {
			return t.sample(ctx, look)
		}
	}

	// Ranks that went with their job have not left it early.
	if state := t.stateNow(ctx); state != "" {
		whole = false
		s.Missing = append([]snapshot.Missing{{
			Kind:   snapshot.ProcessGone,
			Reason: fmt.Sprintf("job %s ended (%s) while it was read; run the command again to analyze its logs", t.job.ID, state),
		}}, s.Missing...)
	}
	if whole {
		t.accountFor(s, absent, c)
	}
	t.placeRanks(ctx, s)
	return s, nil
}

// runAgents joins what the agents send, and reports whether every host answered in full.
func (t *Target) runAgents(ctx context.Context, look Look) (*snapshot.Snapshot, bool, error) {
	request := t.selection
	request.Samples, request.Interval, request.Backend = look.Samples, look.Interval, look.Backend
	request.Values = look.Values
	request.Logs = look.nodeSearch()
	task := launch.Task{Args: order{Sample: &request, Turn: rand.Text()}.args(ctx)}
	if look.isLong() {
		task.Idle = order{}.args(ctx)
	}

	g := newGatherer()
	err := t.fleet.Run(ctx, task, func(result launch.Result) {
		g.add(result)
		if look.Progress != nil {
			look.Progress(len(g.hosts), t.hosts)
		}
	})
	s, whole := g.finish()
	return s, whole, err
}

// afterword bounds a question to the scheduler that is worth asking even when time is up.
func afterword(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() != nil {
		return context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	}
	return context.WithTimeout(ctx, 3*time.Second)
}

// stateNow returns the job's state if it has ended meanwhile.
func (t *Target) stateNow(ctx context.Context) string {
	ctx, cancel := afterword(ctx)
	defer cancel()
	job, err := t.scheduler.Find(ctx, t.job.ID)
	if err != nil {
		return ""
	}
	return job.Ended
}

// placeRanks names the ranks on hosts that were not read, where the scheduler
// knows them. Under mpirun its tasks are only daemons, so its layout counts only
// if it agrees with the world's size and with every rank that was seen.
func (t *Target) placeRanks(ctx context.Context, s *snapshot.Snapshot) {
	if !slices.ContainsFunc(s.Missing, wholeHosts) {
		return
	}
	ctx, cancel := afterword(ctx)
	defer cancel()
	var placed []snapshot.Missing
	named := map[int]bool{}
	for _, world := range s.Worlds {
		layout := t.scheduler.Layout(ctx, world.Step)
		var seen []int
		agrees := world.Size > 0 && ranges.Union(slices.Collect(maps.Values(layout))...).Len() == world.Size
		for i := 0; agrees && i < len(s.Processes); i++ {
			if p := &s.Processes[i]; p.World == world.Name && p.Rank != snapshot.NoRank {
				agrees, seen = layout[p.Host].Contains(p.Rank), append(seen, p.Rank)
			}
		}
		for i, missing := range s.Missing {
			if !agrees || !wholeHosts(missing) {
				continue
			}
			var sets []ranges.Set
			for _, host := range missing.Hosts {
				sets = append(sets, layout[host])
			}
			missing.World, missing.Ranks = world.Name, ranges.Union(sets...).Minus(ranges.Of(seen...))
			if !missing.Ranks.IsZero() {
				placed, named[i] = append(placed, missing), len(s.Worlds) == 1
			}
		}
	}
	for i, missing := range s.Missing {
		if !named[i] {
			placed = append(placed, missing)
		}
	}
	s.Missing = placed
}

func wholeHosts(m snapshot.Missing) bool {
	return m.Kind == snapshot.HostSilent || m.Kind == snapshot.HostFailed
}

// A gatherer decodes each host's messages as soon as they are all there, so
// that a million ranks are held once and not once for each sample.
type gatherer struct {
	hosts   []*gathered
	workers errgroup.Group
	decoder snapshot.Decoder
}

type gathered struct {
	launch.Result
	part *snapshot.Snapshot
}

func newGatherer() *gatherer {
	g := new(gatherer)
	g.workers.SetLimit(runtime.GOMAXPROCS(0))
	return g
}

func (g *gatherer) add(result launch.Result) {
	host := &gathered{Result: result}
	g.hosts = append(g.hosts, host)
	g.workers.Go(func() error {
		if err := host.decode(&g.decoder); err != nil {
			host.Status, host.Reason = launch.Failed, fmt.Sprintf("the agent's output is unusable: %v", err)
		}
		return nil
	})
}

func (h *gathered) decode(decoder *snapshot.Decoder) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	parts := make([]*snapshot.Snapshot, len(h.Messages))
	for i, message := range h.Messages {
		var damage error
		parts[i], damage = decoder.Decode(bytes.NewReader(message))
		err = cmp.Or(err, damage)
	}
	h.part, h.Messages = snapshot.Merge(parts...), nil
	return err
}

// finish returns all that was gathered, and whether every host answered in full.
func (g *gatherer) finish() (*snapshot.Snapshot, bool) {
	_ = g.workers.Wait()
	slices.SortFunc(g.hosts, func(a, b *gathered) int {
		return cmp.Or(cmp.Compare(len(a.Host), len(b.Host)), cmp.Compare(a.Host, b.Host))
	})

	// Hosts that share a fate share a line.
	type fate struct {
		kind snapshot.MissingKind // "" for a warning
		text string
	}
	var fates []fate
	hosts := map[fate][]string{}
	note := func(host string, f fate) {
		if hosts[f] == nil {
			fates = append(fates, f)
		}
		hosts[f] = append(hosts[f], host)
	}
	var parts []*snapshot.Snapshot
	for _, h := range g.hosts {
		parts = append(parts, h.part)
		switch h.Status {
		case launch.Silent:
			note(h.Host, fate{snapshot.HostSilent, h.Reason})
		case launch.Failed:
			note(h.Host, fate{snapshot.HostFailed, h.Reason})
		case launch.Answered:
			if h.Detour != "" {
				note(h.Host, fate{text: h.Detour})
			}
			if h.Late {
				note(h.Host, fate{text: "read some seconds after the other nodes"})
			}
		}
	}

	own := &snapshot.Snapshot{}
	for _, f := range fates {
		names := slices.DeleteFunc(hosts[f], func(host string) bool { return host == launch.LocalHost })
		if f.kind == "" {
			own.Warnings = append(own.Warnings, about(names, f.text))
		} else {
			own.Missing = append(own.Missing, snapshot.Missing{Kind: f.kind, Hosts: names, Reason: f.text})
		}
	}
	return snapshot.Merge(append(parts, own)...), len(own.Missing) == 0
}

// about says which hosts a text is about, if any.
func about(hosts []string, text string) string {
	if len(hosts) == 0 {
		return text
	}
	return ranges.FoldHosts(hosts) + ": " + text
}
