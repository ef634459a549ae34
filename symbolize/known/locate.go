package known

import "hangdump/collect/snapshot"

// A Site is where a stack enters MPI.
type Site struct {
	InMPI bool
	// Call is the outermost MPI call in its C spelling, or "" if no frame settles it.
	Call string
	// Caller is the index of the frame that made the call. All before it are
	// MPI's, a binding's or a profiler's. It is the number of frames where the
	// stack ends inside MPI, and 0 outside MPI.
	Caller int
}

// Locate finds the outermost MPI call among frames, which are innermost first.
func Locate(frames []*snapshot.Frame) Site {
	inHandler := false
	for i := len(frames) - 1; i >= 0; i-- {
		f := frames[i]
		inHandler = inHandler || f.Signal
		_, public := callIn(f)
		switch owner := OwnerOf(f); {
		case owner == Communication: // its waits are not MPI's, though it shares the transports
			return Site{}
		case public, owner == MPI && !inHandler: // MPI's crash handler is no MPI call
			return siteAt(frames, i+1)
		}
		// The relocation names the call whatever has become of its own frame.
		// Of inlined frames, the innermost made the call.
		if i > 0 && !frames[i-1].Signal && !frames[i-1].Inlined {
			if call, ok := Call(calleeAt(frames, i)); ok {
				site := siteAt(frames, i)
				if site.Caller == i || site.Call == "" {
					site.Call = call
				}
				return site
			}
		}
	}
	return Site{}
}

// calleeAt returns what frame i called, which the frames that it was inlined
// into may hold in its place.
func calleeAt(frames []*snapshot.Frame, i int) string {
	for frames[i].Callee == "" && frames[i].Inlined && i+1 < len(frames) {
		i++
	}
	return frames[i].Callee
}

// siteAt describes the call whose frames are those before caller.
func siteAt(frames []*snapshot.Frame, caller int) Site {
	site := Site{InMPI: true, Call: callAmong(frames[:caller]), Caller: caller}
	for site.Caller < len(frames) && OwnerOf(frames[site.Caller]) == Profiler {
		site.Caller++
	}
	return site
}

// callAmong takes the outermost frame that identifies a call. Inner ones name
// building blocks: a broadcast inside an allreduce, a barrier inside a close.
func callAmong(frames []*snapshot.Frame) string {
	for i := len(frames) - 1; i >= 0; i-- {
		if call, ok := callIn(frames[i]); ok {
			return call
		}
		if call, ok := settles(frames[i], i == len(frames)-1); ok {
			return call
		}
	}
	return ""
}
