package text

const rankPage = 64

// A rankTable holds something for each rank. Ranks are dense, so for a large job its
// pages take a fraction of a plain map's time and memory. The zero value is ready.
type rankTable[T any] struct {
	pages map[int]*[rankPage]*T
	// The page that was found last, and its number.
	last   *[rankPage]*T
	lastAt int
}

func (t *rankTable[T]) page(rank int) *[rankPage]*T {
	if t.last == nil || t.lastAt != rank/rankPage {
		t.last, t.lastAt = t.pages[rank/rankPage], rank/rankPage
	}
	return t.last
}

func (t *rankTable[T]) get(rank int) *T {
	if page := t.page(rank); page != nil && rank >= 0 {
		return page[rank%rankPage]
	}
	return nil
}

func (t *rankTable[T]) set(rank int, value *T) {
	page := t.page(rank)
	if page == nil {
		if t.pages == nil {
			t.pages = map[int]*[rankPage]*T{}
		}
		page = new([rankPage]*T)
		t.pages[rank/rankPage] = page
	}
	page[rank%rankPage] = value
}

// streams finds a stream by the key of its label.
type streams struct {
	ranked rankTable[stream]
	others map[label]*stream
}

func (s *streams) get(from *label) *stream {
	if from.rank >= 0 {
		return s.ranked.get(from.rank)
	}
	if len(s.others) == 0 {
		return nil
	}
	return s.others[from.key()]
}

func (s *streams) add(st *stream) {
	if st.label.rank >= 0 {
		s.ranked.set(st.label.rank, st)
		return
	}
	if s.others == nil {
		s.others = map[label]*stream{}
	}
	s.others[st.label.key()] = st
}
