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
		case isDigit(c):
			i += numberLength(line[i:]) - 1
		case strings.IndexByte(" \t+-.,", c) < 0:
			hash = (hash ^ uint64(c)) * prime
		}
	}
	return hash
}

// numberLength returns the length of the address that s begins with, or else of its digits and an exponent's letter.
func numberLength(s string) int {
	const shortestBareAddress = 12
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	hex, isPrefixed := n, strings.HasPrefix(s, "0x")
	if isPrefixed {
		hex = len("0x")
	}
	for hex < len(s) && strings.IndexByte("0123456789abcdefABCDEF", s[hex]) >= 0 {
		hex++
	}
	switch {
	case isPrefixed, hex >= shortestBareAddress:
		return hex
	case n+1 < len(s) && strings.IndexByte("eEdD", s[n]) >= 0 && strings.IndexByte("+-0123456789", s[n+1]) >= 0:
		return n + 1
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
