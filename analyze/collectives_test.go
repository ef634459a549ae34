package analyze_test

import (
	"slices"
	"strings"
	"testing"

	"hangdump/analyze"
	"hangdump/collect/ranges"
	"hangdump/collect/snapshot"
)

func detailed(w snapshot.Wait, d snapshot.WaitDetail) snapshot.Wait {
	w.Detail = &d
	return w
}

// movedTo gives a rank another stack.
func (r rank) movedTo(stack string) rank {
	r.Threads = in(stack).Threads
	return r
}

// through puts frames of shared libraries, as in "libpetsc.so KSPSolve", between a rank's call and its caller.
func (r rank) through(frames ...string) rank {
	for _, sample := range r.Threads[0].Samples {
		for i, frame := range frames {
			library, function, _ := strings.Cut(frame, " ")
			f := &snapshot.Frame{Raw: function, Function: function, Module: &snapshot.Module{Path: "/lib/" + library}, Offset: 0x1234}
			sample.Stack.Frames = slices.Insert(sample.Stack.Frames, 1+i, f)
		}
	}
	return r
}

// begun is a rank that waits for the nth non-blocking collective on the world, and inside it for a peer.
func begun(call string, n, peer int) rank {
	return calling("MPI_Wait", detailed(on(world), snapshot.WaitDetail{
		Origins: []snapshot.Start{{Call: call, Frame: stackOf("step:19").Frames[0]}},
		Begun:   value(n), Sequence: value(n), From: ranges.Of(peer),
	}))
}

func (r rank) standing(w snapshot.Wait) rank {
	w.Background, w.Seen, w.Last = true, samples, samples-1
	r.Waits = append(r.Waits, w)
	return r
}

func TestDetailsOfWaits(t *testing.T) {
	counted := func(w snapshot.Wait, n int) snapshot.Wait { return detailed(w, snapshot.WaitDetail{Begun: value(n)}) }
	finished := func(n int) rank { return calling("MPI_Finalize").standing(counted(on(world), n)) }
	barrier := func() rank { return calling("MPI_Barrier", on(world)) }
	sized := func(count, bytes int) rank {
		w := detailed(on(world), snapshot.WaitDetail{Bytes: value(bytes), DataType: "MPI_INT"})
		w.Count = value(count)
		return calling("MPI_Allgather", w)
	}
	exchange := func(peer int, sends, receives int64) rank {
		of := func(n int64) *snapshot.Shares { return &snapshot.Shares{Ranks: []int{peer}, Bytes: []int64{n}} }
		return calling("MPI_Alltoallv", detailed(on(world), snapshot.WaitDetail{Sends: of(sends), Receives: of(receives), From: ranges.Of(peer)}))
	}
	posted := func(peer int) rank {
		origin := snapshot.Start{Call: "MPI_Irecv", Frame: stackOf("step:19").Frames[0]}
		return calling("MPI_Wait", detailed(from(peer, 1), snapshot.WaitDetail{Origins: []snapshot.Start{origin}}))
	}
	onTwin := func(context int, r rank) rank {
		r.Waits[0].Comm = comm(context, 0, 1)
		return r
	}
	window := comm(3, 0, 1, 2)
	epoch := func(kind snapshot.Epoch, target int) snapshot.Wait {
		w := snapshot.Wait{Direction: snapshot.Window, Comm: window, Peer: value(target)}
		return detailed(w, snapshot.WaitDetail{Epoch: kind, Group: ranges.Of(target)})
	}
	locking := func(kind snapshot.Epoch, target int) rank { return calling("MPI_Win_lock", epoch(kind, target)) }
	const shared, exclusive = snapshot.SharedLock, snapshot.ExclusiveLock
	halo := func(peer, depth int) rank {
		return calling("MPI_Recv", detailed(from(peer, 1), snapshot.WaitDetail{Loops: []snapshot.Loop{{Depth: depth}}}))
	}
	after := func() rank { return barrier().movedTo("MPI_Barrier step:30 main:7") }
	event := func() rank {
		return calling("MPI_Win_flush").through("libcaf_openmpi.so.3 _gfortran_caf_event_wait").moved()
	}

	for _, c := range []struct {
		name, want, says string
		ranks            []rank
	}{
		{"two kinds of one number", "collective-mismatch likely 1", "compare MPI_Ibcast at app.c:19",
			[]rank{begun("MPI_Iallreduce", 4, 1), begun("MPI_Ibcast", 4, 0), begun("MPI_Iallreduce", 4, 0)}},
		{"two kinds in a row, behind a sleeper", "straggler possible 2", "",
			[]rank{begun("MPI_Iallreduce", 4, 2), begun("MPI_Ibcast", 5, 2), sleeping()}},
		{"a barrier in its place", "collective-mismatch likely 2", "never matches",
			[]rank{begun("MPI_Ibarrier", 1, 2), begun("MPI_Ibarrier", 1, 2), calling("MPI_Barrier", counted(on(world), 0))}},
		{"a barrier after it, behind a sleeper", "straggler possible 2", "",
			[]rank{begun("MPI_Ibarrier", 1, 2), calling("MPI_Barrier", counted(on(world), 1)), sleeping()}},
		{"a receive before it", "deadlock certain 0-1", "begun by MPI_Ibarrier at app.c:19",
			[]rank{begun("MPI_Ibarrier", 1, 1), calling("MPI_Recv", counted(from(0, 1), 0))}},
		{"a receive after it", "stuck-in-call possible", "", []rank{begun("MPI_Ibarrier", 1, 1), calling("MPI_Recv", counted(from(0, 1), 1))}},
		{"finished without it", "early-exit likely 1", "skips MPI_Ibarrier at app.c:19", []rank{begun("MPI_Ibarrier", 1, 1), finished(0)}},
		{"finished with another", "collective-mismatch possible 0-1", "has begun it too", []rank{begun("MPI_Ibarrier", 1, 1), finished(1)}},
		{"each takes the other for the root", "collective-mismatch possible 0-1", "root of MPI_Ibcast",
			[]rank{begun("MPI_Ibcast", 1, 1), begun("MPI_Ibcast", 1, 0)}},

		{"a request's own line", "deadlock certain 0-1", "tag 1, begun by MPI_Irecv at app.c:19", []rank{posted(1), posted(0)}},

		{"one count, two types", "collective-mismatch likely 1", "rank 1 gives 16 bytes", []rank{sized(4, 32), sized(4, 16), sized(4, 32)}},
		{"types that make up for the counts", "stuck-in-call possible", "", []rank{sized(4, 32), sized(8, 32), sized(4, 32)}},
		{"counts of a pair that differ", "collective-mismatch likely 0-1", "expects 8 bytes from rank 1, which sends it nothing",
			[]rank{exchange(1, 4, 8), exchange(0, 0, 4)}},
		{"one call on two duplicates", "collective-mismatch possible 0-1", "communicator of MPI_Alltoallv",
			[]rank{onTwin(3, exchange(1, 4, 4)), onTwin(4, exchange(0, 4, 4))}},
		{"counts of a pair that agree", "stuck-in-call possible", "", []rank{exchange(1, 4, 8), exchange(0, 8, 4)}},

		{"a sleeper's lock", "straggler possible 2", "Rank 2 holds the exclusive lock on the window of rank 0",
			[]rank{locking(shared, 0), locking(shared, 0), sleeping().standing(epoch(exclusive, 0))}},
		{"locks in two orders", "deadlock likely 0-1", "same order",
			[]rank{locking(exclusive, 1).standing(epoch(exclusive, 0)), locking(exclusive, 0).standing(epoch(exclusive, 1)), barrier()}},
		{"shared locks", "stuck-in-call possible", "", []rank{barrier(), locking(shared, 0), barrier().standing(epoch(shared, 0))}},
		{"a lock at another target", "stuck-in-call possible", "", []rank{barrier(), locking(exclusive, 0), barrier().standing(epoch(exclusive, 1))}},
		{"an event that nobody can post", "deadlock possible 1", "EVENT WAIT at app.c:20", []rank{barrier(), event(), barrier()}},
		{"an event that a sleeper may post", "straggler possible 2", "EVENT WAIT at app.c:20", []rank{barrier(), event(), sleeping()}},

		{"past a loop", "deadlock likely 2", "Rank 2 has left a loop", []rank{halo(2, 1), halo(0, 1), after()}},
		{"past no loop", "deadlock certain 0-2", "", []rank{halo(2, 0), halo(0, 0), after()}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := jobOf(c.ranks...)
			if got := verdictOf(s); got != c.want || !strings.Contains(wordsOf(s), c.says) {
				t.Errorf("got %s, want %s with %q:\n%s", got, c.want, c.says, wordsOf(s))
			}
		})
	}
}

func wordsOf(s *snapshot.Snapshot) string {
	f := analyze.Run(s).Findings[0]
	return strings.Join(slices.Concat([]string{f.Summary}, f.Evidence, f.Next), "\n")
}

func TestAdviceIsInTheTermsOfTheLibrary(t *testing.T) {
	for _, c := range []struct {
		says   []string
		frames []string
	}{
		{[]string{"within HDF5's H5Fclose at app.c:20", "an earlier call"}, []string{"libhdf5.so.103 H5AC_flush", "libhdf5.so.103 H5Fclose"}},
		{[]string{"within HDF5 under NetCDF's nc_close", "same dimensions"}, []string{"libhdf5.so.103 H5Fclose", "libnetcdf.so.19 nc_close"}},
		{[]string{"within MUMPS under PETSc's KSPSolve at app.c:20", "PETSc takes its path"},
			[]string{"libmumps_common-5.5.so ", "libunheard.so.1 ", "libpetsc_real.so.3.18 KSPSolve"}},
		{[]string{"within BLACS's dgsum2d_", "row, column or grid"}, []string{"libscalapack.so.2 dgsum2d_"}},
		{[]string{"within SYNC ALL at app.c:20", "Every image"}, []string{"libcaf_mpi.so.3 _gfortran_caf_sync_all"}},
	} {
		at := func(call string) rank { return calling(call, on(world)).through(c.frames...) }
		got := wordsOf(jobOf(at("MPI_Allreduce"), at("MPI_Barrier"), at("MPI_Allreduce")))
		for _, want := range c.says {
			if !strings.Contains(got, want) {
				t.Errorf("the verdict does not say %q:\n%s", want, got)
			}
		}
		if strings.Contains(got, "0x1234") || strings.Contains(got, "a communicator's collectives") {
			t.Errorf("the verdict speaks of code that the user has not written:\n%s", got)
		}
	}
}
