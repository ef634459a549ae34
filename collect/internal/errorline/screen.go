package errorline

import (
	"strings"
	"sync"

	"hangdump/collect/internal/scan"
)

// A beginning is the first three letters of a word, without their case.
type beginning uint16

func beginningOf(word string) (b beginning) {
	for i := range 3 {
		if i == len(word) || !scan.IsLetter(word[i]) {
			break
		}
		b |= beginning(word[i]&31) << (5 * i)
	}
	return b
}

var troubleBeginnings = sync.OnceValue(func() *[1 << 15]bool {
	var all [1 << 15]bool
	for word := range troubles {
		all[beginningOf(word)] = true
	}
	for phrase := range phrases {
		all[beginningOf(phrase[0])] = true
	}
	return &all
})

// mayTellOfTrouble spares nearly all lines of a log the splitting into words.
func mayTellOfTrouble(line string) bool {
	known, inWord := troubleBeginnings(), false
	for i := range len(line) {
		isLetter := scan.IsLetter(line[i])
		if isLetter && !inWord && known[beginningOf(line[i:])] {
			return true
		}
		inWord = isLetter
	}
	return strings.Contains(line, "Error") || strings.Contains(line, "Exception") || strings.Contains(line, "E R R O R")
}
