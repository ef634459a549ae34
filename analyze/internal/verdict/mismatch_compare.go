package verdict

import (
	"slices"
	"strings"

	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/waitfor"
	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// A collective is one member's view of a collective operation, from its stack or from a log.
type collective struct {
	operation known.Operation
	root      argument
	bytes     argument
	size      size
}

// An argument is a value, if it was read.
type argument struct {
	value int64
	read  bool
}

func argumentOf(a snapshot.Arg) argument {
	if !a.Known() {
		return argument{}
	}
	return argument{a.Value, true}
}

// A size is how much a member puts in and gets back, and of what type.
type size struct{ in, out, dataType argument }

// An aspect is something on which all members of a collective must agree.
type aspect uint8

const (
	noAspect aspect = iota
	whichOperation
	whichRoot
	whatBytes
	whatSize
)

// only blanks out all but one aspect. It reports whether that aspect is known, and must agree.
func (c collective) only(a aspect) (collective, bool) {
	traits := c.operation.Traits()
	switch a {
	case whichRoot:
		return collective{root: c.root}, c.root.read && traits.Has(known.Rooted)
	case whatBytes:
		return collective{bytes: c.bytes}, c.bytes.read
	case whatSize:
		return collective{size: c.size}, c.size.in.read && traits.Has(known.EqualCounts|known.EqualBytes)
	default:
		return collective{operation: c.operation}, c.operation.Kind().IsCollective()
	}
}

// disagreement returns the first aspect in which some views of one collective differ.
func disagreement(views ...collective) aspect {
	for _, a := range []aspect{whichOperation, whichRoot, whatBytes, whatSize} {
		if a == whatSize && !slices.ContainsFunc(views, func(c collective) bool { return !c.bytes.read }) {
			break // the datatypes make up for the counts
		}
		distinct := map[collective]bool{}
		for _, view := range views {
			if part, ok := view.only(a); ok {
				distinct[part] = true
			} else if a == whichOperation {
				return noAspect
			}
		}
		if len(distinct) > 1 {
			return a
		}
	}
	return noAspect
}

// collectiveOf returns a waiting member's view.
func collectiveOf(m *job.Member) collective {
	c := collective{operation: m.Operation()}
	if w := waitfor.First(m); w != nil {
		c.root, c.size.in, c.bytes = argumentOf(w.Root), argumentOf(w.Count), argumentOf(w.Details().Bytes)
	}
	return c
}

// loggedCollective returns the view that a line of a log gives.
func loggedCollective(op snapshot.Operation) collective {
	return collective{
		operation: known.Operation{Library: op.Library, Name: strings.TrimLeft(op.Name, "_")}, // PyTorch marks some as private
		size:      size{argumentOf(op.Elements), argumentOf(op.ElementsOut), argumentOf(op.DataType)},
	}
}

// sidesOf parts the members of one communicator by the first aspect in which they differ.
func sidesOf(members job.Group) (aspect, []job.Group) {
	var views []collective
	for _, alike := range job.Split(members, collectiveOf) {
		views = append(views, collectiveOf(alike[0]))
	}
	differs := disagreement(views...)
	if differs == noAspect {
		return noAspect, nil
	}
	read := members.Where(func(m *job.Member) bool {
		_, ok := collectiveOf(m).only(differs)
		return ok
	})
	return differs, job.Split(read, func(m *job.Member) collective {
		part, _ := collectiveOf(m).only(differs)
		return part
	})
}
