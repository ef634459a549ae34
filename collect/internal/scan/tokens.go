package scan

import (
	"slices"
	"strings"
)

// A Token is a word or a number.
type Token struct {
	Text  string
	Lower string // Text in lower case
	Rest  string // the line after it
}

// Is reports whether the token is one of these words, which are in lower case.
func (t Token) Is(words ...string) bool { return slices.Contains(words, t.Lower) }

// IsNumber reports whether the token begins with a digit.
func (t Token) IsNumber() bool { return t.Text != "" && IsDigit(t.Text[0]) }

// Marks returns the blanks and punctuation between the token and the next.
func (t Token) Marks() string {
	return t.Rest[:Span(t.Rest, func(c byte) bool { return !IsWord(c) })]
}

// A Grain says how finely a line is split.
type Grain uint8

const (
	// Runs are letters only or digits only: "rank_3b" has three.
	Runs Grain = iota
	// Words are whole identifiers and numbers: "abort_on_error", "can't", "error.log", "1.5e-9".
	Words
)

// AppendTokens appends the tokens of a line.
func AppendTokens(tokens []Token, line string, grain Grain) []Token {
	for at := 0; at < len(line); {
		n := grain.length(line[at:])
		if n == 0 {
			at++
			continue
		}
		text := line[at : at+n]
		tokens = append(tokens, Token{Text: text, Lower: strings.ToLower(text), Rest: line[at+n:]})
		at += n
	}
	return tokens
}

// length returns that of the token with which s begins, or 0.
func (g Grain) length(s string) int {
	if g == Runs {
		return max(Span(s, IsLetter), Span(s, IsDigit))
	}
	n := Span(s, IsWord)
	for n > 0 && n+1 < len(s) && joins(s[0], s[n-1], s[n], s[n+1]) {
		n += 1 + Span(s[n+1:], IsWord)
	}
	return n
}

// joins reports whether a mark lies inside a word, given the word's first byte and those around the mark.
func joins(first, before, mark, after byte) bool {
	if !IsDigit(first) {
		return (mark == '.' || mark == '\'') && IsLetter(after)
	}
	isExponent := (mark == '-' || mark == '+') && strings.IndexByte("eEdD", before) >= 0
	return IsDigit(after) && (mark == '.' || isExponent)
}

// At returns token i, or the zero Token beyond either end.
func At(tokens []Token, i int) Token {
	if i < 0 || i >= len(tokens) {
		return Token{}
	}
	return tokens[i]
}
