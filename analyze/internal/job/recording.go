package job

import (
	"slices"
	"time"

	"hangdump/collect/snapshot"
	"hangdump/symbolize/known"
)

// Recorded returns the member's recording, if that is of its last sample.
func (m *Member) Recorded() *snapshot.Recording {
	if r := m.Recording; r != nil && r.Last == max(len(m.Times)-1, 0) {
		return r
	}
	return nil
}

// OnlyRecorded reports whether nothing but a dump of its recorder is known of the process.
func (m *Member) OnlyRecorded() bool { return m.Recording != nil && len(m.Process.Threads) == 0 }

// firstPending returns the first call that has not ended, of those that run on a GPU or of all.
func firstPending(r *snapshot.Recording, onGPU bool) *snapshot.RecordedCall {
	i := slices.IndexFunc(r.Calls, func(c snapshot.RecordedCall) bool {
		return c.State == snapshot.CallPending && (!onGPU || r.Groups[c.Group].Library != snapshot.Gloo)
	})
	if i < 0 {
		return nil
	}
	return &r.Calls[i]
}

// readRecording takes the recorder's counters as a test of progress.
func (m *Member) readRecording() {
	r := m.Recorded()
	if r == nil {
		return
	}
	pending := firstPending(r, false)
	if r.Since > max(r.First, m.From) {
		// Another thread's collectives, as of a heartbeat, do not help the one that a breakpoint shows to wait.
		if !m.Proven || pending == nil || pending.Time.After(m.Times[m.From]) {
			m.Moved, m.Proven, m.restedAt = true, false, max(m.restedAt, r.Since)
		}
		return
	}
	// NCCL only enqueues a call, and the host waits for it in some later call of CUDA.
	if m.State == OnGPU && firstPending(r, true) != nil {
		m.State, m.enqueued = Blocked, true
	}
	watched := r.Last > max(r.Since, m.Look, m.From)
	if watched && !m.Moved && m.State == Blocked && m.Steady && (m.enqueued || pending != nil && m.awaitsRecorded()) {
		m.Proven = true
	}
}

// awaitsRecorded reports whether the member's stack is in an operation that the recorder notes.
// Gloo's has neither sends and receives, nor what is made of them or of the store's calls.
func (m *Member) awaitsRecorded() bool {
	op := m.Path.Operation
	switch {
	case op.Library != snapshot.C10d && op.Library != snapshot.Gloo:
		return false
	case m.Path.Kind == known.Collective:
		return !m.Path.Traits.Has(known.NoData) && op.Name != "monitored_barrier" && op.Name != "_store_based_barrier"
	}
	return m.Path.Kind == known.Wait && op.Name != "Store.wait"
}

// enqueuedOperation returns the operation that a member waits for on its GPU.
func (m *Member) enqueuedOperation() known.Operation {
	call := firstPending(m.Recording, true)
	return known.Operation{Library: m.Recording.Groups[call.Group].Library, Name: call.Operation}
}

// AdvancedSince reports whether the member's collectives got on just before a sample, or later.
func (m *Member) AdvancedSince(sample int) bool {
	return m.Recording != nil && m.Recording.Since > m.Recording.First && m.Recording.Since >= sample
}

// Age returns how long before its last sample a live member began a call, or 0.
func (m *Member) Age(call *snapshot.RecordedCall) time.Duration {
	if !m.Live() || len(m.Times) == 0 || call.Time.IsZero() {
		return 0
	}
	return max(m.Times[len(m.Times)-1].Sub(call.Time), 0)
}
