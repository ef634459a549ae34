package snapshot

import (
	"strconv"
	"strings"
)

// migrateEvent moves into an event's typed fields what the first release packed into its facts.
func migrateEvent(e Event) Event {
	isOperation := e.Kind == NCCLTimeout || e.Kind == NCCLCall
	if isOperation && e.Operation.Library == "" {
		e.Operation.Library = NCCL
	}
	var others []Fact
	for _, fact := range e.Facts {
		switch {
		case fact.Name == "count" && fact.Value == "several":
			e.Count = 2
		case fact.Name == "count":
			e.Count, _ = strconv.Atoi(fact.Value)
		case !isOperation || !migrateOperation(&e, fact):
			others = append(others, fact)
		}
	}
	e.Facts = others
	return e
}

// migrateOperation reports whether the fact was a part of the event's operation.
func migrateOperation(e *Event, fact Fact) bool {
	o := &e.Operation
	switch {
	case fact.Name == "op":
		o.Name = fact.Value
	case fact.Name == "sequence":
		o.Sequence = ParseArg(fact.Value)
	case fact.Name == "group" && e.Kind == NCCLCall:
		o.GroupSize, _ = strconv.Atoi(fact.Value)
	case fact.Name == "group":
		o.Group = fact.Value
	case fact.Name == "size" && e.Kind == NCCLCall:
		elements, dataType, _ := strings.Cut(fact.Value, " elements of type ")
		o.Elements, o.DataType = ParseArg(elements), ParseArg(dataType)
	case fact.Name == "size":
		in, out, _ := strings.Cut(fact.Value, "/")
		o.Elements, o.ElementsOut = ParseArg(in), ParseArg(out)
	default:
		return false
	}
	return true
}
