package unwind

import (
	"slices"
	"strings"
)

// Program opens the executable and the libraries whose paths match, and returns the executable first.
func (p *Process) Program(executable string, matches func(path string) bool) (modules []*Module) {
	for i, mapping := range p.maps {
		isExecutable := mapping.Path == executable
		if !mapping.Exec || !isExecutable && !matches(strings.TrimSuffix(mapping.Path, " (deleted)")) {
			continue
		}
		switch m := p.module(i); {
		case m == nil, slices.ContainsFunc(modules, func(other *Module) bool { return other.Path == m.Path }):
		case isExecutable:
			modules = slices.Insert(modules, 0, m)
		default:
			modules = append(modules, m)
		}
	}
	return modules
}

// Maps reports whether the process has a file mapped whose path matches. It opens none.
func (p *Process) Maps(matches func(path string) bool) bool {
	return slices.ContainsFunc(p.maps, func(m Mapping) bool { return matches(m.Path) })
}
