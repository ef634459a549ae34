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
			// The lines of Open MPI's help boxes.
			{key: "Local host:", form: `^Local host: {host}$`, then: nameReporter},
			{kind: snapshot.PeerLost, key: "Remote host:", form: `^Remote host: {host}$`},
			trouble("connect() to ", `connect\(\) to [\w.:\[\]]+ failed`),
			trouble("failed to TCP connect", ""),
			// Any other transport's words for a peer that is gone or does not answer.
			trouble("onnection refused", ofTransport),
			trouble("onnection timed out", ofTransport),
			trouble("onnection reset", ofTransport),
			trouble("onnection closed", ofTransport),
			trouble("o route to host", ofTransport),
			trouble("is unreachable", ofTransport),
			trouble("etry count", ofTransport),
			trouble("RETRY_EXC", ""),
		},
	}
}

// ofTransport fits the lines of the libraries that carry ranks' messages, and not those of a web client.
const ofTransport = `MPI|OFI|ofi_|fabric|UCX|uc[pt]_|verbs|ibv_|IBV_|mlx\d|PSM|psm\d|(to|with|from|peer) ?rank ?\d`

// nameReporter completes the first line of the box with its "Local host:".
func nameReporter(st *stream, _ *match, e *event) {
	const mostRows = 48
	for _, kind := range []snapshot.EventKind{snapshot.TransportError, snapshot.PeerLost} {
		first := st.in.runs.current.recent(kind, e.Reporter)
		if first != nil && len(first.Reporter.Hosts) == 0 && len(first.About.Hosts) == 0 && e.clock-first.clock < mostRows {
			first.Reporter.Hosts = e.About.Hosts
		}
	}
}

// notAboutProgram undoes the reading of "model2: " as a host: the C library
// puts the program's name before a failed assertion.
func notAboutProgram(_ *stream, _ *match, e *event) {
	if e.About.PID == 0 && e.About.Ranks.IsZero() {
		e.About.Hosts, e.Reporter.Hosts = nil, nil
	}
}
