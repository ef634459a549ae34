package probe

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"hangdump/collect/internal/bounded"
	"hangdump/collect/internal/procfs"
	"hangdump/collect/internal/unwind"
	"hangdump/collect/snapshot"
)

// Beyond these, shared memory is not read, and stillness proves nothing.
const (
	mostSharedBytes = 512 << 20 // present, on the node
	mostSharedSpan  = 16 << 30  // mapped, in one rank
)

// pageWatch sees whether the ranks' shared memory changes. A page that many
// ranks map is read once.
type pageWatch struct {
	seed  maphash.Seed
	ranks map[int]*rankPages // by pid

	mu    sync.Mutex
	pages map[pageKey]*sharedPage
}

type pageKey struct{ device, inode, offset uint64 }

type sharedPage struct {
	reader  *rankPages
	address uint64 // in the reader
	before  uint64
	// Only the reader's work sets these.
	compared, changed bool
}

type rankPages struct {
	memory procfs.Memory
	began  time.Time
	pages  []*sharedPage // all that it has touched
	whole  bool
}

func watchPages(ctx context.Context, processes []Process) *pageWatch {
	w := &pageWatch{seed: maphash.MakeSeed(), ranks: map[int]*rankPages{}, pages: map[pageKey]*sharedPage{}}
	begin := func(p Process) (*rankPages, error) { return w.begin(p.PID, p.Via, p.Shared) }
	for i, r := range bounded.Each(ctx, 2*bounded.Patience, processes, begin) {
		if r.Err == nil {
			w.ranks[processes[i].PID] = r.Value
		}
	}
	return w
}

func (w *pageWatch) begin(pid, tid int, mappings []unwind.Mapping) (*rankPages, error) {
	pagemap, err := procfs.OpenPagemap(procfs.Thread(pid, tid))
	if err != nil {
		return nil, err
	}
	defer pagemap.Close()
	r := &rankPages{memory: procfs.Memory(tid), began: time.Now()}
	buffer := make([]byte, procfs.PageSize)
	var mapped uint64
	for _, m := range mappings {
		mapped += m.End - m.Start
		if mapped > mostSharedSpan {
			return r, nil
		}
		for address := range pagemap.Present(procfs.Span{Start: m.Start, End: m.End}) {
			page := w.claim(pageKey{m.Dev, m.Inode, m.Offset + address - m.Start}, r, address)
			if page == nil {
				return r, nil
			}
			if page.reader == r && page.address == address {
				if page.before, err = w.hash(page, buffer); err != nil {
					return nil, err
				}
			}
			r.pages = append(r.pages, page)
		}
	}
	r.whole = true
	return r, nil
}

// claim returns the page's entry, which it makes for this reader if there is
// none. It returns nil past the limit.
func (w *pageWatch) claim(key pageKey, reader *rankPages, address uint64) *sharedPage {
	w.mu.Lock()
	defer w.mu.Unlock()
	page := w.pages[key]
	if page == nil && uint64(len(w.pages)) < mostSharedBytes/procfs.PageSize {
		page = &sharedPage{reader: reader, address: address}
		w.pages[key] = page
	}
	return page
}

func (w *pageWatch) hash(page *sharedPage, buffer []byte) (uint64, error) {
	_, err := page.reader.memory.ReadAt(buffer, int64(page.address))
	return maphash.Bytes(w.seed, buffer), err
}

// finish reads the pages again, through those of the processes that still live.
func (w *pageWatch) finish(ctx context.Context, pids []int) map[int][]snapshot.Measure {
	finished := map[*rankPages]bool{}
	compare := func(pid int) (*rankPages, error) { return w.compare(w.ranks[pid]), nil }
	for _, r := range bounded.Each(ctx, 2*bounded.Patience, pids, compare) {
		finished[r.Value] = true
	}
	measures := map[int][]snapshot.Measure{}
	for _, pid := range pids {
		r := w.ranks[pid]
		if r == nil || r.whole && len(r.pages) == 0 {
			continue
		}
		m := snapshot.Measure{Test: snapshot.SharedPages, Window: time.Since(r.began)}
		whole := r.whole
		for _, page := range r.pages {
			if !finished[page.reader] || !page.compared {
				whole = false
			} else if page.changed {
				m.Count++
			}
		}
		if whole || m.Count > 0 {
			m.Outcome = snapshot.Checked
		}
		measures[pid] = []snapshot.Measure{m}
	}
	return measures
}

func (w *pageWatch) compare(r *rankPages) *rankPages {
	if r == nil {
		return nil
	}
	buffer := make([]byte, procfs.PageSize)
	for _, page := range r.pages {
		if page.reader == r {
			now, err := w.hash(page, buffer)
			page.compared, page.changed = err == nil, now != page.before
		}
	}
	return r
}
