package text

import "hangdump/collect/snapshot"

// A slab hands out zero values from ever larger arrays. Made one by one, those of
// a large job's ranks would cost the parser a third of its time in page faults.
type slab[T any] struct {
	free []T
	used int
}

func (s *slab[T]) new() *T {
	if len(s.free) == 0 {
		s.free = snapshot.MakeRows[T](min(max(s.used, 1), 1<<15))
	}
	value := &s.free[0]
	s.free, s.used = s.free[1:], s.used+1
	return value
}
