package errorline

import "testing"

func TestErrorsAreToldFromHarmlessLines(t *testing.T) {
	for want, lines := range map[Severity][]string{
		Declared: {
			"ERROR: negative depth = -1.5", "error: cannot open forcing.nc", "Error in routine cdiaghg (161):", "FATAL from PE 12: bad halo",
			"2024-01-02 10:00:00 ERROR ocean blew up", "[error] mesh is tangled", "ValueError: shapes (3,) and (4,) differ",
			"NetCDF: HDF error while closing", "Error reading restart", "ERROR STOP 3", "Error code 28",
			"from cdiaghg : error # 161", "NetCDF: HDF error", "ERROR: 0 cells on this rank", " ===>>> : E R R O R",
		},
		Stated: {
			"Floating point exception",
			"rank 0 failed to allocate 12 GB", "open: No such file or directory", "Assertion `n > 0' failed.", "write: No space left on device",
		},
		Hinted: {"Aborting", "residual is NaN", "solver did not converge"},
		Harmless: {
			"residual error 1e-9", "error = 3.2D-07", "Error: 1.5e-3", "L2 error: 4", "error at step 10: 1e-9", "error in energy = 0.0012",
			"iter error time", "ITER ERROR TIME", "Step Error Time", "0 errors, 2 warnings", "no error", "finished without error", "tests failed: 0",
			"12 passed, 0 failed", "abort_on_error = T", "fatal = false", "error tolerance reached", "Error estimate below the bound", "error code 0",
			"WARNING: cannot pin memory", "[info] failed probes are retried", "writing to error.log", "reading /data/error/mesh", "non-fatal",
			"critical temperature 5", "MaxError: 1e-9", "Backtrace for this error:", "", "***",
		},
	} {
		for _, line := range lines {
			if got, _ := Judge(line); got != want {
				t.Errorf("%q has severity %d, want %d", line, got, want)
			}
		}
	}
}
