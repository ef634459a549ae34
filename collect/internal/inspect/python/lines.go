package python

// lineAt returns the line of the instruction at a byte offset of a code object,
// or 0 if it has none. Each release's Objects/ folder describes its table.
func lineAt(minor int, table []byte, firstLine, offset int) int {
	switch {
	case offset < 0: // the frame has not begun
		return firstLine
	case minor < 10:
		return lineByStarts(table, firstLine, offset)
	case minor == 10:
		return lineByRanges(table, firstLine, offset)
	}
	return lineByLocations(table, firstLine, offset)
}

// lineByStarts reads pairs of the distance to a line's first instruction, and to its number.
func lineByStarts(table []byte, line, offset int) int {
	for start := 0; len(table) >= 2; table = table[2:] {
		start += int(table[0])
		if start > offset {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineByRanges reads pairs of a range's length, and the distance to its line.
func lineByRanges(table []byte, line, offset int) int {
	const noLine = -128
	for end := 0; len(table) >= 2; table = table[2:] {
		end += int(table[0])
		delta := int(int8(table[1]))
		if delta != noLine {
			line += delta
		}
		if end > offset && delta == noLine {
			return 0
		} else if end > offset {
			return line
		}
	}
	return 0
}

// lineByLocations reads entries whose first byte, alone, has its top bit set. That
// byte holds the entry's form and the number of instructions that it covers.
func lineByLocations(table []byte, line, offset int) int {
	const firstOneLine, noColumns, long, noLocation = 10, 13, 14, 15
	end := 0
	for i, head := range table {
		if head&0x80 == 0 {
			continue
		}
		form := int(head >> 3 & 15)
		switch {
		case form == noColumns, form == long:
			line += signedVarint(table[i+1:])
		case form >= firstOneLine && form < noColumns:
			line += form - firstOneLine
		}
		end += 2 * (int(head&7) + 1)
		if end > offset && form == noLocation {
			return 0
		} else if end > offset {
			return line
		}
	}
	return 0
}

// signedVarint reads groups of six bits, the lowest first. The lowest bit of all is the sign.
func signedVarint(data []byte) int {
	n := 0
	for i, b := range data[:min(len(data), 6)] {
		n |= int(b&63) << (6 * i)
		if b&64 == 0 {
			break
		}
	}
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
