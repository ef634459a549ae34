package explain

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"hangdump/analyze/internal/events"
	"hangdump/analyze/internal/job"
	"hangdump/analyze/internal/verdict"
	"hangdump/analyze/internal/words"
	"hangdump/collect/snapshot"
)

// noteHost helps to tell a bad node from bad code: it says when the suspects
// share a host, and in what they differ from all the rest.
func noteHost(s scene, f verdict.Verdict, t *words.Text) {
	if len(f.Culprits) == 0 || f.Suspects.Len() > len(f.Culprits) {
		return
	}
	suspect := make(map[*job.Member]bool, len(f.Culprits))
	for _, m := range f.Culprits {
		suspect[m] = true
	}
	rest := s.Members.Where(func(m *job.Member) bool { return !suspect[m] })
	host := f.Culprits[0].Host
	elsewhere := rest.Where(func(m *job.Member) bool { return m.Host != "" && !events.SameHost(m.Host, host) })
	shared := onOneHost(f.Culprits) && len(elsewhere) > 0

	ofProgram := differences(programTraits(f.Culprits), programTraits(rest))
	var ofHost []string
	if shared {
		ofHost = s.hostDifferences(host, elsewhere)
	}
	// One rank is always on one host, and a wrong call is wrong on any.
	several := len(f.Culprits) > 1
	inCode := slices.Contains([]verdict.Kind{verdict.Deadlock, verdict.FanIn, verdict.MessageMismatch, verdict.CollectiveMismatch, verdict.EarlyExit}, f.Kind)
	wholeHost := several && len(elsewhere) == len(rest)
	index := len(t.Evidence)
	if shared && wholeHost && !inCode && f.Kind != verdict.Unreachable {
		index = 1
	}
	subject := words.WhoDoes(f.Culprits, "differs", "differ")
	if all := slices.Concat(ofProgram, ofHost); len(all) > 0 {
		if len(ofProgram) == 0 {
			subject = "The host " + host + " differs"
		}
		if len(all) > words.MaxListed {
			all = append(all[:words.MaxListed], words.Number(len(all)-words.MaxListed)+" more")
		}
		t.Lead(index, "%s from the rest in: %s.", subject, strings.Join(all, "; "))
	}
	if !shared || f.Kind == verdict.Unreachable || inCode && !wholeHost && len(ofHost) == 0 {
		return
	}
	if several {
		after, extent := index, ""
		if len(ofProgram)+len(ofHost) > 0 {
			after++
		}
		if wholeHost {
			extent = ", and are all of its ranks"
		}
		t.Lead(after, "All suspects are on %s%s.", host, extent)
	}
	step := fmt.Sprintf("To tell the node from the code, run again with --exclude=%s.", host)
	switch {
	case t.Advises(words.ExcludeHost):
	case index == 1 && f.Kind != verdict.Stopped:
		t.Urge("%s", step)
	default:
		t.Advise("%s", step)
	}
}

// traits are the values of things, by the things' names.
type traits map[string]string

const absent = "none"

// differences describes the things on which each side is of one mind, and not the other's.
func differences(suspects, rest []traits) (found []string) {
	if len(suspects) == 0 || len(rest) == 0 {
		return nil
	}
	names := maps.Clone(suspects[0])
	maps.Copy(names, rest[0])
	agreed := func(all []traits, name string) bool {
		return !slices.ContainsFunc(all, func(t traits) bool { return t[name] != all[0][name] })
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		own, other := suspects[0][name], rest[0][name]
		// Ranks load libraries as they come to need them.
		if own == other || strings.HasPrefix(name, "library ") && (own == "" || other == "") || !agreed(suspects, name) || !agreed(rest, name) {
			continue
		}
		// Of a file, either the path differs or only the build.
		ownPath, ownBuild, _ := strings.Cut(own, "\x00")
		otherPath, otherBuild, _ := strings.Cut(other, "\x00")
		own, other = ownPath, otherPath
		if own == other {
			if ownBuild == "" || otherBuild == "" {
				continue
			}
			own, other = fmt.Sprintf("build %.8s", ownBuild), fmt.Sprintf("%.8s", otherBuild)
		}
		found = append(found, fmt.Sprintf("%s (%s, not %s)", name, cmp.Or(own, absent), cmp.Or(other, absent)))
		if name == "executable" && path.Base(ownPath) != path.Base(otherPath) {
			return found[len(found)-1:] // another program differs in everything
		}
	}
	return found
}

// programTraits returns those of each distinct program, or of the first many.
func programTraits(g job.Group) (all []traits) {
	for _, alike := range job.Split(g, liveProgram) {
		p := liveProgram(alike[0])
		if p == nil || len(all) == mostPrograms {
			continue
		}
		t := traits{"working folder": p.Folder}
		if p.Executable != nil {
			t["executable"] = p.Executable.Path + "\x00" + p.Executable.BuildID
		}
		for _, library := range p.Libraries {
			name, _, _ := strings.Cut(path.Base(library.Path), ".so")
			t["library "+name] = library.Path + "\x00" + library.BuildID
		}
		for _, variable := range p.Environment {
			t["variable "+string(variable.Name)] = variable.Value
		}
		all = append(all, t)
	}
	return all
}

func liveProgram(m *job.Member) *snapshot.Program {
	if !m.Live() {
		return nil
	}
	return m.Program
}

func hostTraits(h snapshot.Host) traits {
	t := traits{"kernel": snapshot.Lookup(h.Facts, snapshot.HostKernel)}
	for _, device := range h.Interfaces {
		t["interface "+device.Name] = fmt.Sprint("MTU ", device.MTU)
	}
	for _, port := range h.Ports {
		if port.Active {
			t["port "+port.Name()] = "active"
		}
	}
	return t
}

func (s scene) hostDifferences(host string, elsewhere job.Group) []string {
	others := map[string]bool{}
	for _, name := range elsewhere.Hosts() {
		others[name] = true
	}
	var own []snapshot.Fact
	var ownTraits, rest []traits
	var memories, loads []float64
	value := func(facts []snapshot.Fact, name snapshot.FactName) float64 {
		n, _ := strconv.ParseFloat(snapshot.Lookup(facts, name), 64)
		return n
	}
	for _, h := range s.Snapshot.Hosts {
		switch {
		case snapshot.Lookup(h.Facts, snapshot.HostLoad) == "": // its agent was cut short
		case h.Name == host:
			own, ownTraits = h.Facts, []traits{hostTraits(h)}
		case others[h.Name]:
			rest = append(rest, hostTraits(h))
			memories, loads = append(memories, value(h.Facts, snapshot.HostMemory)), append(loads, value(h.Facts, snapshot.HostLoad))
		}
	}
	if own == nil || rest == nil {
		return nil
	}
	found := differences(ownTraits, rest)
	// No two hosts agree on these, so only one that is far from all others counts.
	if memory, least := value(own, snapshot.HostMemory), slices.Min(memories); snapshot.Lookup(own, snapshot.HostMemory) != "" && memory < least/4 {
		found = append(found, fmt.Sprintf("free memory (%s MiB, not %s or more)", words.Number(int(memory)), words.Number(int(least))))
	}
	if load, most := value(own, snapshot.HostLoad), slices.Max(loads); load > 1.5*most+1 && load > value(own, snapshot.HostCPUs) {
		found = append(found, fmt.Sprintf("load (%.0f, not %.0f or less)", load, most))
	}
	return found
}
