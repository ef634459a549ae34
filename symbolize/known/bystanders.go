package known

import (
	"path"
	"slices"

	"hangdump/collect/snapshot"
)

// helpers are the functions that libraries' service threads live in.
var helpers = patterns{
	"btl_openib_async_thread", "ips_ptl_pollintr", "ucs_async_thread_func",
	"mxm_async_thread_func", "mca_oob_tcp_listen_thread", "sock_pe_progress_thread",
	"ncclProxyProgress*", "ncclProxyService*", "ncclIbAsyncThreadMain*", "rocr::core::Runtime::AsyncEventsLoop*",
	"c10::ThreadPool::main_loop*", "c10d::ProcessGroupNCCL::ncclCommWatchdog*", "c10d::ProcessGroupNCCL::watchdogHandler*",
	"c10d::ProcessGroupNCCL::heartbeatMonitor*", "c10d::ProcessGroupNCCL::Watchdog::*", "c10d::ProcessGroupNCCL::HeartbeatMonitor::*",
	"c10d::ProcessGroupGloo::runLoop", "gloo::transport::tcp::Loop::run", "c10d::detail::LibUVStoreDaemon::run", "c10d::detail::TCPStoreMasterDaemon::run",
	"torch::autograd::ReadyQueue::pop", "blas_thread_server", "__kmp_launch_monitor",
}

// plainHelpers have names that an application may well use too.
var plainHelpers = patterns{"progress_engine", "service_thread_start", "listen_thread", "async_thread", "progress_fn", "persistentThread*"}

// IsHelperThread reports whether the frames are those of a library's service thread.
func IsHelperThread(frames []*snapshot.Frame) bool {
	isLibrarys := func(f *snapshot.Frame) bool { owner := OwnerOf(f); return owner == MPI || owner == Communication }
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
		if IsPython(f) {
			return isPythonHelper(f)
		}
		name := undecorated(symbol(f))
		if !plainHelpers.match(name) {
			return helpers.match(name)
		}
		// A static executable holds the library's other functions beside it.
		return f.Module == nil || OwnerOf(f) != Application || slices.ContainsFunc(frames, func(other *snapshot.Frame) bool {
			return other.Module != nil && other.Module.Path == f.Module.Path && isLibrarys(other)
		})
	})
}

var launchers = patterns{
	"mpirun", "mpirun.*", "mpirun_rsh", "mpiexec", "mpiexec.*", "mpispawn", "orterun", "orted", "prterun", "prte", "prted", "prun",
	"hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", "srun", "slurmstepd", "aprun", "apshepherd", "palsd", "jsrun", "jsmd",
	"flux", "flux-broker*", "flux-shell", "flux-job", "flux-start", "flux-imp", "torchrun", "pt_elastic", "blaunch", "pbsdsh", "pbs_tmrsh",
}

// launcherFunctions lie near the bottom of a launcher's main thread.
var launcherFunctions = patterns{"orterun", "prterun", "prte", "prun", "prun_common", "orte_daemon", "HYD_*", "HYDU_*", "HYDT_*", "srun"}

// IsLauncher reports whether an executable starts ranks and is none itself.
func IsLauncher(executable string) bool { return launchers.match(path.Base(executable)) }

// IsLauncherStack reports whether the frames are those of a launcher. A function's
// name counts only where its file is not known to be another program.
func IsLauncherStack(frames []*snapshot.Frame) bool {
	return slices.ContainsFunc(frames, func(f *snapshot.Frame) bool {
		if f.Module != nil && OwnerOfModule(f.Module) == Application {
			return IsLauncher(f.Module.Path)
		}
		return launcherFunctions.match(undecorated(symbol(f)))
	})
}
