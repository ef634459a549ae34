package text

import (
	"strings"

	"hangdump/collect/internal/scan"
	"hangdump/collect/snapshot"
)

var (
	statedSize = lazily(`(?i)(?:^|[^\w-] ?|using )['"]?world[_ ]size['"]? ?(?:[=:]|\.{3,}) ?(\d+)\b|` +
		`All distributed processes registered\. Starting with (\d+) proc`)
	groupSize = lazily(`\bnranks (\d+) cudaDev|Expected number of connected peer ranks is ?: (\d+)`)
)

// noteWorldSize looks at the start of a log for the number of ranks, where some have timed out and
// it matters who has not. No group is larger than the world.
func (in *input) noteWorldSize() {
	if counts := in.runs.current.counts; len(in.runs.done) > 0 || counts[snapshot.NCCLTimeout]+counts[snapshot.WaitTimeout] == 0 {
		return
	}
	size := 0
	for text := range strings.Lines(in.head) {
		if !containsAny(text, "orld", "ORLD", "nranks", "connected peer", "Starting with") {
			continue
		}
		if m := statedSize().FindStringSubmatch(text); m != nil {
			size = max(size, scan.Atoi(m[1]+m[2]))
		} else if m := groupSize().FindStringSubmatch(text); m != nil {
			size = max(size, scan.Atoi(m[1]), scan.Atoi(m[2])+1) // Gloo counts the others
		}
	}
	if size > 1 && isRank(size) {
		in.logEvent(&event{Event: snapshot.Event{Kind: snapshot.WorldSize, File: in.name,
			Operation: snapshot.Operation{GroupSize: size}}})
	}
}
