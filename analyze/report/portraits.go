package report

import (
	"cmp"
	"encoding/binary"
	"slices"

	"hangdump/analyze"
	"hangdump/collect/snapshot"
)

// A gallery holds each process's own stacks for the page's script. The members of
// a class share a call path, but differ in the frames inside it and in their other threads.
type gallery struct {
	Portraits []portrait  `json:"portraits"`
	Steps     []stepView  `json:"steps"`
	Calls     []stackNode `json:"calls"` // a tree, so that stacks share their outer frames

	report   *analyze.Report
	nameRoom int
	room     int // the bytes that may still be added

	byKey   map[string]int
	steps   map[stepView]int
	calls   map[stackNode]int
	stacks  map[*analyze.Frame]int
	threads map[threadKey]int // numbers them for key
	key     []byte
}

// A stackNode is the index of the node of its caller, or noStackNode, and that of its step.
type stackNode [2]int

// A portrait is what alike processes show. It has threads, or else a note that says why not.
type portrait struct {
	Class   int          `json:"class"` // noClass, or an index into the report's
	World   string       `json:"world,omitempty"`
	Count   int          `json:"count,omitempty"` // of the processes that one stands for, if several
	Doing   string       `json:"doing,omitempty"`
	Threads []threadView `json:"threads,omitempty"`
	Note    string       `json:"note,omitempty"`
	LeftOut bool         `json:"leftOut,omitempty"` // it has threads, but the page has no room for them
}

type threadView struct {
	Title string `json:"title"`
	Stack int    `json:"stack"` // its innermost node, or noStackNode
}

type threadKey struct {
	name, call string
	state      analyze.State
	idle       bool
	stack      int
}

const (
	noClass, noStackNode, noRoom = -1, -1, -2
	// The bytes that a node and a portrait or step take, besides their text.
	nodeSize, entrySize = 12, 48
)

func newGallery(r *analyze.Report, room, nameRoom int) *gallery {
	return &gallery{
		Portraits: []portrait{}, Steps: []stepView{}, Calls: []stackNode{}, report: r, room: room, nameRoom: nameRoom,
		byKey: map[string]int{}, steps: map[stepView]int{}, calls: map[stackNode]int{},
		stacks: map[*analyze.Frame]int{}, threads: map[threadKey]int{},
	}
}

// intern returns the index of an item in a table, to which it adds a new one, or noRoom.
func intern[T comparable](g *gallery, table *[]T, index map[T]int, item T, size int) int {
	if at, known := index[item]; known {
		return at
	}
	if g.room < size {
		return noRoom
	}
	g.room -= size
	index[item], *table = len(*table), append(*table, item)
	return len(*table) - 1
}

// stack returns the node of the innermost frame, noStackNode or noRoom.
func (g *gallery) stack(frames []analyze.Frame) int {
	node, known := g.stacks[stackKey(frames)]
	if known {
		return node
	}
	node = noStackNode
	for i := len(frames) - 1; i >= 0 && node != noRoom; i-- {
		s := stepOf(frames[i])
		s.name, s.at = printable(s.name), printable(s.at)
		view := viewStep(s, g.nameRoom)
		if at := intern(g, &g.Steps, g.steps, view, entrySize+len(view.Name)+len(view.At)); at == noRoom {
			node = noRoom
		} else {
			node = intern(g, &g.Calls, g.calls, stackNode{node, at}, nodeSize)
		}
	}
	g.stacks[stackKey(frames)] = node
	return node
}

// of returns the index of the portrait of a class's member.
func (g *gallery) of(class int, p *snapshot.Process) int {
	threads := g.report.Threads(p)
	// The thread that matters comes first, and the libraries' helpers last.
	slices.SortStableFunc(threads, func(a, b analyze.Thread) int { return cmp.Compare(threadOrder(a), threadOrder(b)) })
	bare := portrait{Class: class, World: g.report.Classes[class].World, Count: p.Count}
	leftOut := func() int {
		bare.LeftOut = true
		return g.noted(bare, "this page has no room for its stack; --full makes one that has all")
	}

	keys := make([]threadKey, len(threads))
	g.key = binary.AppendUvarint(binary.AppendUvarint(g.key[:0], uint64(class)), uint64(p.Count))
	for i, t := range threads {
		stack := g.stack(t.Frames)
		if stack == noRoom {
			return leftOut()
		}
		keys[i] = threadKey{t.Name, t.Call, t.State, t.Idle, stack}
		if g.threads[keys[i]] == 0 {
			g.threads[keys[i]] = len(g.threads) + 1
		}
		g.key = binary.AppendUvarint(g.key, uint64(g.threads[keys[i]]))
	}
	at, known := g.byKey[string(g.key)]
	switch {
	case known:
		return at
	case len(threads) == 0:
		return g.noted(bare, "no stack")
	case g.room < entrySize:
		return leftOut()
	}

	first := threads[0]
	bare.Doing, bare.Threads = join("; ", activity(first.State, ""), "no stack"), viewThreads(keys)
	if len(first.Frames) > 0 || first.Call != "" {
		bare.Doing = doing(first.State, printable(foldedPath(first.Frames, first.Call)[0].fit(g.nameRoom).name))
	}
	g.room -= entrySize + len(bare.Doing)
	for _, t := range bare.Threads {
		g.room -= entrySize + len(t.Title)
	}
	return g.add(string(g.key), bare)
}

// noted returns the index of a portrait without threads.
func (g *gallery) noted(p portrait, note string) int {
	p.Note = note
	key := join("\n", note, p.World, number(p.Class), number(p.Count))
	if at, known := g.byKey[key]; known {
		return at
	}
	return g.add(key, p)
}

func (g *gallery) add(key string, p portrait) int {
	g.byKey[key], g.Portraits = len(g.Portraits), append(g.Portraits, p)
	return len(g.Portraits) - 1
}

func threadOrder(t analyze.Thread) int {
	switch {
	case t.Idle:
		return 2
	case t.Call == "":
		return 1
	}
	return 0
}

// viewThreads lists alike threads once.
func viewThreads(all []threadKey) []threadView {
	counts := map[threadKey]int{}
	for _, t := range all {
		counts[t]++
	}
	var views []threadView
	for _, t := range all {
		if counts[t] > 0 {
			views = append(views, threadView{printable(threadTitle(counts[t], t.name, activity(t.state, t.call), t.idle)), t.stack})
			counts[t] = 0
		}
	}
	return views
}

// threadTitle writes "3 threads ocean: sleeping".
func threadTitle(n int, name, state string, idle bool) string {
	title := "Thread"
	if n > 1 {
		title = count(n, "thread")
	}
	if idle {
		state = join(", ", state, "an idle helper")
	}
	return join(": ", join(" ", title, name), state)
}
