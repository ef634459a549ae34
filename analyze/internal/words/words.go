// Package words holds the phrases that findings and notes are made of.
package words

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxListed bounds how many classes, steps or waits a finding spells out.
const MaxListed = 4

// Sentence capitalises the words that this package begins sentences with, and
// leaves a name from the job as it is.
func Sentence(text string) string {
	for _, word := range []string{"rank ", "ranks ", "process ", "the ", "a ", "one ", "all ", "both ", "thread "} {
		if strings.HasPrefix(text, word) {
			return strings.ToUpper(text[:1]) + text[1:]
		}
	}
	return text
}

// Number gives "1,920".
func Number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Span gives "1.5 s" or "2m10s".
func Span(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Plural returns the form for one or for many.
func Plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// List joins with commas and "and", and counts what is past maxListed.
func List(items []string) string {
	if len(items) > MaxListed {
		items = append(items[:MaxListed-1:MaxListed-1], Number(len(items)-MaxListed+1)+" more")
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}
