package words

import (
	"fmt"

	"hangdump/collect/snapshot"
)

// Lying gives "a message from rank 0 with tag 80 lies", with whatever was read.
func Lying(m *snapshot.Message) string {
	text := Plural(m.Count, "a message", Number(m.Count)+" messages")
	if peer, ok := m.Peer.Exact(); ok {
		text += fmt.Sprintf(" from rank %d", peer)
	}
	if tag, ok := m.Tag.Exact(); ok {
		text += fmt.Sprintf(" with tag %d", tag)
	}
	return text + Plural(m.Count, " lies", " lie")
}
