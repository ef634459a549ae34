// Package memo remembers what a function has returned.
package memo

import "sync"

// Of returns a function that calls compute once for each key. It is safe for
// concurrent use, and a slow key does not hold up the others.
func Of[K comparable, V any](compute func(K) V) func(K) V {
	var results sync.Map
	return func(key K) V {
		once, ok := results.Load(key)
		if !ok {
			once, _ = results.LoadOrStore(key, sync.OnceValue(func() V { return compute(key) }))
		}
		get, _ := once.(func() V)
		return get()
	}
}
