package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"hangdump/collect/internal/scan"
)

// A short run of random characters cannot be told from a name. So many letters and
// digits make a secret where a value stands, and so many anywhere else.
const (
	shortestValue = 8
	shortestBare  = 16
)

const hexDigits = "0123456789abcdefABCDEF"

// placeWords end the keys of values that diagnosis needs, and that often look random.
var placeWords = []string{"host", "hostname", "node", "nodelist", "peer", "addr", "address", "device", "dev", "function", "routine"}

var (
	// technicalName matches the random-looking parts of names and addresses.
	technicalName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:` + strings.Join([]string{
			`0[xX][[:xdigit:]]{1,16}`,
			`[\da-f]{8}`, // a handle of MPICH's
			`\d+[eEdD]`,  // the digits of a real number
			`(?:0000|ffff|FFFF)[[:xdigit:]]{12}|(?:7f|55|56)[\da-f]{10}`, // addresses as the kernel prints them
			`[a-z]*(?:\d+[a-z])*\d+n\d+`,                                 // a node's place in its rack: x1000c0s7b0n1
			`(?:en|ib|roce|rdma)[oOpPs]\d+(?:[a-z]{1,2}\d+)*`,            // a network interface: enp65s0f1
			`\d+(?:[xTeEdD]\d+)+[A-Z]?`,                                  // 64x64x8, 20240102T030405Z, 1e5
		}, "|") + `)$`)
	})
	uuid = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	})
)

// opaqueValue returns the span to hide for a field that looks random.
func opaqueValue(line string, f field) (value span, ok bool) {
	value, text := f.span, strings.TrimRight(f.text, ".")
	if len(text) > 2 && text[0] == '-' && scan.IsLetter(text[1]) { // a value may be glued to its option
		value.start, text = f.start+2, text[2:]
		f.before, f.gap = f.text[:2], " "
	}
	if len(text) < 6 || isPath(text) || hasExtension(text) || isMangled(text) {
		return span{}, false
	}
	value.end = value.start + len(text)

	switch {
	case f.before == "-p" && isWordAndNumber(text): // the password of mysql, sshpass and docker
	case !standsAsValue(line, f):
		return value, isOpaque(text, shortestBare)
	case !isOpaque(text, shortestValue) && !hasPasswordMarks(text) && !uuid().MatchString(text):
		return span{}, false
	}
	if strings.Contains(f.gap, "=") && !f.inURL {
		value.end = max(value.end, valueEnd(line, value.start))
	}
	return value, true
}

// standsAsValue reports whether a field is assigned, quoted, given to an option or
// a command, or part of a URL.
func standsAsValue(line string, f field) bool {
	if parts := nameParts(f.before); len(parts) > 0 && slices.Contains(placeWords, parts[len(parts)-1]) {
		return false
	}
	if f.inURL || f.inCommand || strings.HasPrefix(f.before, "-") || strings.ContainsAny(f.gap, "="+quotes) {
		return true
	}
	// In "srun: error: b7g2c14: task 3", a host stands between the colons.
	isLabel := strings.HasPrefix(line[f.end:], ":")
	return strings.Count(f.gap, ":") == 1 && !isLabel
}

// isOpaque reports whether text looks random, in one of its parts or as a whole.
func isOpaque(text string, shortest int) bool {
	if len(text) < shortest {
		return false
	}
	length, odd := 0, 0
	for part := range strings.FieldsFuncSeq(text, isMark) {
		n := oddities(strings.TrimPrefix(strings.TrimPrefix(part, "H5"), "h5")) // as all of HDF5's names begin
		isRandom := len(part) >= shortest && isRandomPart(part, n)
		switch {
		case (isRandom || n > 1) && technicalName().MatchString(part):
		case isRandom:
			return true
		default:
			length, odd = length+len(part), odd+n
		}
	}
	hasCapitals := text != strings.ToLower(text)
	switch {
	case length >= 28 && hasCapitals && isWordAndNumber(text):
		return 6*odd >= length
	case length >= 2*shortest:
		return 3*odd >= length
	}
	return length >= shortest && hasCapitals && 5*odd >= 2*length // hosts' names are in lower case
}

func isMark(c rune) bool {
	return c >= utf8.RuneSelf || !scan.IsLetter(byte(c)) && !scan.IsDigit(byte(c))
}

// isRandomPart judges a run of letters and digits, which has so many oddities.
func isRandomPart(part string, odd int) bool {
	hasDigit := strings.ContainsAny(part, "0123456789")
	isOneCase := part == strings.ToLower(part) || part == strings.ToUpper(part)
	switch {
	case only(part, "0123456789"):
		return false
	case len(part) >= 12 && only(strings.TrimPrefix(part, "0x"), hexDigits):
		return true
	case isOneCase && (len(part) >= 28 || len(part) >= 18 && hasDigit): // longer than any word
		return true
	case isOneCase && !hasDigit && len(part) < 12: // LAPACK's names have few vowels
		return false
	case len(part) >= 16 && hasDigit:
		return 4*odd >= len(part)
	}
	return odd >= 3 && 3*odd >= len(part)
}

// oddities counts what is rare in words and identifiers and common in random text:
// a change between letters and digits, a capital that begins no word, a rare
// letter, and a fourth consonant in a row.
func oddities(part string) (count int) {
	consonants := 0
	for i := range len(part) {
		c := part[i]
		isHump := i > 0 && isLower(part[i-1]) && scan.IsLetter(c) && !isLower(c)
		if isHump {
			consonants = 0
		}
		if scan.IsLetter(c) && strings.IndexByte("aeiouy", c|0x20) < 0 {
			consonants++
		} else {
			consonants = 0
		}
		switch {
		case i > 0 && scan.IsDigit(c) != scan.IsDigit(part[i-1]),
			isHump && !beginsWord(part[i+1:]),
			consonants >= 4,
			scan.IsLetter(c) && strings.IndexByte("jqxz", c|0x20) >= 0:
			count++
		}
	}
	return count
}

// beginsWord reports whether what follows a capital makes a word of it.
func beginsWord(rest string) bool {
	return len(rest) >= 2 && isLower(rest[0]) && isLower(rest[1]) && strings.ContainsAny(rest[:2], "aeiouy")
}

// hasPasswordMarks reports whether text mixes letters, digits and symbols, as rules for passwords demand.
func hasPasswordMarks(text string) bool {
	return len(text) >= shortestValue && isWordAndNumber(text) && strings.ContainsAny(text[1:], "!#$^*")
}

func isWordAndNumber(text string) bool {
	return scan.Any(text, scan.IsDigit) && scan.Any(text, scan.IsLetter)
}

// isPath reports whether text begins as a path does.
func isPath(text string) bool {
	first, _, hasSlash := strings.Cut(text, "/")
	switch {
	case !hasSlash:
		return false
	case first != "":
		isVariable := strings.HasPrefix(first, "$") && first == strings.ToUpper(first)
		return first == "." || first == ".." || strings.HasPrefix(first, "~") || isVariable
	case strings.HasPrefix(text, "///"), strings.ContainsAny(text, "._-"), text == strings.ToLower(text):
		return true
	}
	return 4*oddities(strings.ReplaceAll(text, "/", "")) < len(text) // base 64 can begin with a slash too
}

// hasExtension reports whether text ends as the name of a file or a domain does.
func hasExtension(text string) bool {
	dot := strings.LastIndexByte(text, '.')
	extension := text[dot+1:]
	return dot > 0 && extension != "" && len(extension) <= 5 && scan.IsLetter(extension[0]) &&
		only(strings.ToLower(extension[:1])+extension[1:], "abcdefghijklmnopqrstuvwxyz0123456789")
}

func isMangled(text string) bool { return strings.HasPrefix(text, "_Z") }
