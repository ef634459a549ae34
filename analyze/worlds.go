package analyze

import (
	"slices"
	"strconv"

	"hangdump/analyze/internal/verdict"
	"hangdump/collect/snapshot"
)

// worldNames returns the names that the report gives to worlds in place of their
// launchers' ids: "parent", and "child" or "child 1" for those that it has spawned.
func worldNames(s *snapshot.Snapshot) map[string]string {
	var parents, children []string
	for _, w := range s.Worlds {
		if w.Spawned {
			children = append(children, w.Name)
		} else if w.Size > 0 {
			parents = append(parents, w.Name)
		}
	}
	names := map[string]string{}
	slices.Sort(children)
	for i, child := range children {
		if names[child] = "child"; len(children) > 1 {
			names[child] += " " + strconv.Itoa(i+1)
		}
	}
	if len(parents) == 1 && len(children) > 0 {
		names[parents[0]] = "parent"
	}
	return names
}

// relate lets a parent and its only child be judged together.
func relate(worlds []judged) {
	called := func(name string) int { return slices.IndexFunc(worlds, func(w judged) bool { return w.name == name }) }
	if parent, child := called("parent"), called("child"); parent >= 0 && child >= 0 {
		verdict.Relate(worlds[parent].Scene, worlds[child].Scene)
	}
}
