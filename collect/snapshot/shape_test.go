package snapshot

import "testing"

func TestShape(t *testing.T) {
	line := Shape("rank3 lost cell_12 at 0x7f1a: 1.5e-9")
	if Shape("rank17 lost cell_4 at 7f12a4b3c0de:  -2, 3") != line {
		t.Error("numbers change the shape")
	}
	if Shape("rank3 lost edge_12 at 0x7f1a: 1.5e-9") == line || Shape("12_ocean.log") == Shape("12_ice.log") {
		t.Error("words do not change the shape")
	}
}
