package text

import "hangdump/collect/snapshot"

// transports reads the errors of network libraries, and failed assertions.
func transports() format {
	trouble := func(key, form string) pattern {
		return pattern{kind: snapshot.TransportError, key: key, form: form, open: true}
	}
	return format{
		leads: []string{"btl_openib", "btl_tcp"},
		patterns: []pattern{
			// PSM glues "host.pid" to its messages.
			{kind: snapshot.Assertion, key: "Assertion failure at", form: `(^{host}[.:](rank{rank}\.\w+:|{pid}:?))? Assertion failure at`, open: true, own: true, traced: true},
			{kind: snapshot.Assertion, key: "Assertion ", form: "Assertion [`'].*' failed", open: true, own: true, traced: true, then: notAboutProgram},

			trouble("error polling ", `(from {by} to: {host})? error polling [LH]P CQ`),
			trouble("retry count between two", ""),
			{kind: snapshot.PeerLost, key: "Peer host:", form: `^Peer host: {host}$`},
			{kind: snapshot.PeerLost, key: "peer process has unexpectedly disconnected"},
			trouble("btl_tcp", `(connect\(\) to|readv failed|writev failed|recv\(\d+\) failed)`),
			trouble("TCP connection to a peer", ""),
			trouble("unable to reach each other", ""),
			trouble("completion with error", ""),
			trouble("libfabric:", `libfabric:.*<warn>`),
			trouble("[LOG_CAT_", `\[LOG_CAT_\w+\].*([Ff]ail|rror)`),
			trouble("pml_ucx.c", `pml_ucx\.c:\d+ Error`),
			trouble("coll_hcoll", `coll_hcoll\w*\.c:\d+.*Error`),
			trouble("PMIX ERROR:", ""),
			trouble("Read -1, expected", ""),
			trouble("DAPL ERR", ""),
		},
	}
}

// notAboutProgram undoes the reading of "model2: " as a host: the C library
// puts the program's name before a failed assertion.
func notAboutProgram(_ *stream, _ *match, e *event) {
	if e.About.PID == 0 && e.About.Ranks.IsZero() {
		e.About.Hosts, e.Reporter.Hosts = nil, nil
	}
}
