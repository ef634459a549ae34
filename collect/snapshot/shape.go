package snapshot

import "strings"

// Shape returns a hash that is equal for lines that differ only in their numbers,
// as one message does from rank to rank. Addresses count as numbers, and so do the
// signs, points, commas and blanks that come with numbers.
func Shape(line string) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	hash := uint64(offset)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case '0' <= c && c <= '9':
			i += numberLength(line[i:]) - 1
		case strings.IndexByte(" \t+-.,", c) < 0:
			hash = (hash ^ uint64(c)) * prime
		}
	}
	return hash
}

// numberLength returns the length of the address that s begins with, or else of its digits and an exponent's letter.
func numberLength(s string) int {
	const digits, hexDigits, shortestBareAddress = "0123456789", "0123456789abcdefABCDEF", 12
	rest := strings.TrimLeft(s, digits)
	afterHex := strings.TrimLeft(strings.TrimPrefix(s, "0x"), hexDigits)
	switch {
	case strings.HasPrefix(s, "0x"), len(s)-len(afterHex) >= shortestBareAddress:
		rest = afterHex
	case len(rest) > 1 && strings.IndexByte("eEdD", rest[0]) >= 0 && strings.IndexByte("+-"+digits, rest[1]) >= 0:
		rest = rest[1:]
	}
	return len(s) - len(rest)
}
