package text

import "hangdump/collect/snapshot"

// pmix reads the messages of Slurm's PMIx plug-in, and those of a failed PMI client.
func pmix() format {
	// Both layouts name the reporter just before the plug-in's source file.
	server := func(kind snapshot.EventKind, key, form string) pattern {
		if form == "" {
			form = key
		}
		return pattern{kind: kind, key: key, form: `(:{by} \[\d+\]:? pmixp_.*?)?` + form}
	}
	joined := server("", "contribs: loc=", `(seq={sequence})? contribs: loc=(?P<local>\d)`)
	joined.then = noteLocal
	waits := server(snapshot.FenceWait, "wait contrib:", `wait contrib: (-|{hosts})$`)
	waits.then = addLocal
	client := func(key, form string) pattern {
		return pattern{kind: snapshot.ExchangeFailed, key: key, form: form, open: true}
	}
	return format{
		leads: []string{"mpi/pmix", "] pmixp_"},
		patterns: []pattern{
			server(snapshot.FenceTimeout, "collective timeout", `collective timeout (seq={sequence}|!)`),
			joined,
			waits,
			server(snapshot.ExchangeFailed, "send failed, rc=", ""),
			server(snapshot.ExchangeFailed, "Cannot send message to", ""),
			server(snapshot.ExchangeFailed, "Cannot establish ", `Cannot establish (the|direct) connection`),
			server(snapshot.ExchangeFailed, "unexpected contrib", `unexpected contrib(.*coll->seq={sequence})?`),
			server(snapshot.ExchangeFailed, "No process controlled by this", ""),
			server(snapshot.ExchangeFailed, "Unable to pmixp_", ""),
			server(snapshot.ExchangeFailed, "Bad request from", ""),
			server(snapshot.PeerLost, "Error handler invoked", `Error handler invoked: status = -?\d+(, source = \[slurm\.pmix\.[\d.]+:{rank}\]|:|$)`),

			client("PMI2_Init failed", ""),
			client("PMI_Init failed", ""),
			client("PMIx_Init failed", ""),
			client("_pmi_inet_", `_pmi_inet_(setup|listen_socket_setup).*fail`),
			client("_pmi_init:", `_pmi_init:.*(returned -1|fail)`),
			client("appears to have been direct launched", ""),
		},
	}
}

// fences holds what each host has said of its fence, for the line that names whom it waits for.
type fences struct{ byHost map[string][]snapshot.Fact }

func noteLocal(st *stream, m *match, e *event) {
	s := stateOf[fences](&st.in.states)
	if s.byHost == nil {
		s.byHost = map[string][]snapshot.Fact{}
	}
	e.setFact(snapshot.EventLocal, m.field("local"))
	s.byHost[ownerOf(e.Reporter).host] = e.Facts
}

func addLocal(st *stream, _ *match, e *event) {
	e.Facts = stateOf[fences](&st.in.states).byHost[ownerOf(e.Reporter).host]
}
