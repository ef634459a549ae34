// Package scan has the byte classes and the tokenizer that the readers of text share.
// They run on every line of a log, where a regular expression would take ten times as long.
package scan

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsLetter reports whether c is an ASCII letter.
func IsLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// IsWord reports whether c can be part of an identifier.
func IsWord(c byte) bool { return IsLetter(c) || IsDigit(c) || c == '_' }

// Span returns the length of the run of such bytes with which s begins.
func Span(s string, is func(byte) bool) int {
	i := 0
	for i < len(s) && is(s[i]) {
		i++
	}
	return i
}

// All reports whether s is not empty and has only such bytes.
func All(s string, is func(byte) bool) bool { return s != "" && Span(s, is) == len(s) }

// Any reports whether s has such a byte.
func Any(s string, is func(byte) bool) bool {
	return Span(s, func(c byte) bool { return !is(c) }) < len(s)
}

// CutNumber takes a decimal number of at most nine digits off the front of s.
func CutNumber(s string) (n int, rest string, ok bool) {
	i := 0
	for ; i < len(s) && IsDigit(s[i]); i++ {
		n = n*10 + int(s[i]-'0')
	}
	if i == 0 || i > 9 {
		return 0, s, false
	}
	return n, s[i:], true
}

// Atoi returns the number with which s begins, or 0.
func Atoi(s string) int {
	n, _, _ := CutNumber(s)
	return n
}
