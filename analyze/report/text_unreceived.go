package report

import (
	"fmt"
	"strconv"

	"github.com/fatih/color"

	"hangdump/analyze"
)

func (t terminal) unreceived() {
	if len(t.report.Unreceived) > 0 {
		t.lines("", t.paint("Unreceived messages", color.Bold))
	}
	for _, u := range t.report.Unreceived {
		t.paragraphs(paragraph{indent: "  ", text: join(": ", who(u.Ranks, u.World, "", wholeRanks), unreceivedText(u))})
	}
}

// unreceivedText writes "2 messages from rank 0, tag 80, 4 bytes, on MPI_COMM_WORLD".
func unreceivedText(u analyze.Unreceived) string {
	number, from, tag, size := count(u.Count, "message"), "", "", ""
	if u.AtLeast {
		number = "at least " + number
	}
	if u.Peer != nil {
		from = "from rank " + strconv.Itoa(*u.Peer)
	} else if u.PeerOffset != nil {
		from = fmt.Sprintf("from own rank %+d", *u.PeerOffset)
	}
	if u.Tag != nil {
		tag = "tag " + strconv.Itoa(*u.Tag)
	}
	if u.Bytes != nil {
		size = count(*u.Bytes, "byte")
	}
	return join(", ", join(" ", number, from), tag, size, after("on ", u.Comm))
}
