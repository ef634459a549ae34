package snapshot

// MakeRows is make for a slice that may have a row for each of a million ranks, and will be filled.
func MakeRows[T any](n int) []T {
	rows := make([]T, n)
	prepare(rows)
	return rows
}

// A slab cuts many small slices from few allocations.
type slab[T any] struct {
	free []T
	used int
}

// reserve makes room for n rows at once.
func (s *slab[T]) reserve(n int) { s.free = MakeRows[T](n) }

func (s *slab[T]) take(n int) []T {
	if n == 0 {
		return nil
	}
	if n > len(s.free) {
		s.reserve(max(n, min(s.used/8, 1<<16)))
	}
	s.used += n
	taken := s.free[:n:n]
	s.free = s.free[n:]
	return taken
}
