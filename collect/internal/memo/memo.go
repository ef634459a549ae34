// Package memo remembers what a function has returned.
package memo

import "sync"

// A Map computes the value of each key once. The zero value is ready. It is
// safe for concurrent use, and a slow key does not hold up the others.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]*entry[V]
}

type entry[V any] struct {
	mu    sync.Mutex
	done  bool // stays false if compute panics
	value V
}

// Get returns the value of a key, and calls compute for it the first time.
func (m *Map[K, V]) Get(key K, compute func() V) V {
	e := m.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.done {
		e.value = compute()
		e.done = true
	}
	return e.value
}

func (m *Map[K, V]) entry(key K) *entry[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]*entry[V]{}
	}
	e := m.values[key]
	if e == nil {
		e = new(entry[V])
		m.values[key] = e
	}
	return e
}

// Of returns a function that calls compute once for each key.
func Of[K comparable, V any](compute func(K) V) func(K) V {
	var m Map[K, V]
	return func(key K) V { return m.Get(key, func() V { return compute(key) }) }
}
