package words

import (
	"cmp"
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/collect/snapshot"
)

// Passage gives "MPI_Send at solver.c:12", or "the call at solver.c:12".
func Passage(p snapshot.Passage) string { return cmp.Or(p.Call, "the call") + " at " + Spot(p.Frame) }

// OneOf joins a few passages by "or". It gives "" for so many that they would tell nothing.
func OneOf(passages []snapshot.Passage) string {
	var all []string
	for _, p := range passages {
		if !slices.Contains(all, Passage(p)) {
			all = append(all, Passage(p))
		}
	}
	if len(all) > MaxListed {
		return ""
	}
	return strings.Join(all, " or ")
}

// LastSet gives "at solver.c:12" or "by MPI_Comm_split at solver.c:12" for an argument of a member's call, or "".
func LastSet(m *job.Member, argument snapshot.MatchedBy) string {
	var places []string
	for _, s := range m.Way().Settings {
		place := "at " + Spot(s.Frame)
		if s.Call != "" {
			place = "by " + s.Call + " " + place
		}
		if s.Argument == argument && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return strings.Join(places, " or ")
}

// SayLastSet says where the sides of a disagreement got the argument that they differ in.
func (t *Text) SayLastSet(argument snapshot.MatchedBy, sides ...job.Group) {
	name := [...]string{
		snapshot.ByComm: "communicator", snapshot.ByRoot: "root", snapshot.BySource: "source", snapshot.ByTag: "tag",
	}[argument]
	var places []string
	ways := job.Split(slices.Concat(sides...), func(m *job.Member) *snapshot.Route { return m.Way() })
	byPlace := map[string]job.Group{}
	for _, alike := range ways {
		if place := LastSet(alike[0], argument); place != "" {
			if byPlace[place] == nil {
				places = append(places, place)
			}
			byPlace[place] = append(byPlace[place], alike...)
		}
	}
	if len(places) == 0 || len(places) > MaxListed {
		return
	}
	for i, place := range places {
		places[i] += " on " + Ranks(byPlace[place].Ranks())
	}
	t.Say("The %s was last set %s.", name, List(places))
}
