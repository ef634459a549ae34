package known

import "hangdump/collect/snapshot"

// RecorderIn returns the back end whose Flight Recorder a library of PyTorch holds, or "".
func RecorderIn(file string) snapshot.Library {
	switch stem(file) {
	case "libtorch_cpu":
		return snapshot.Gloo
	case "libtorch_cuda", "libtorch_hip":
		return snapshot.NCCL
	}
	return ""
}

// MayHoldNCCL reports whether a library is NCCL, or may have it linked in.
func MayHoldNCCL(file string) bool { return stem(file) == "libnccl" || stem(file) == "libtorch_cuda" }
