package launch

import (
	"strings"
	"testing"
)

func TestACommandsComplaintKeepsNoSecret(t *testing.T) {
	c := complaints{[]byte("error: prolog: curl failed, API_TOKEN=hunter2hunter2\n")}
	if got := c.cause(); strings.Contains(got, "hunter2") || !strings.Contains(got, "curl failed") {
		t.Error(got)
	}
}
