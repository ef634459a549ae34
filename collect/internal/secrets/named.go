package secrets

import (
	"slices"
	"strings"

	"hangdump/collect/internal/scan"
)

// A certainty says how surely a name stands for a credential.
type certainty uint8

const (
	noCredential certainty = iota
	// maybeCredential is a word with other meanings, as in "unexpected token" or "pass 2".
	maybeCredential
	credential
)

var (
	// These count as the end of a word too: PGPASSWORD, authtoken.
	credentialEndings = []string{
		"password", "passwd", "passphrase", "passcode", "secret", "authorization", "cookie", "bearer",
		"apikey", "accesskey", "secretkey", "privatekey",
	}
	maybeEndings = []string{"token", "credential", "credentials", "pwd", "sessionid"}
	maybeWords   = []string{"pass", "pw", "auth", "creds", "pin", "otp", "psk", "secrets", "passwords"}
	// keyKinds tell a secret key from that of a table.
	keyKinds = []string{
		"api", "access", "private", "license", "licence", "signing", "encryption", "account", "subscription", "session", "master",
	}

	// copulas stand between a credential's name and its value: "the password is ...".
	copulas = []string{"is", "was", "of"}
	// prose follows a credential's name in a sentence about it: "password not set".
	prose = []string{
		"a", "an", "and", "are", "at", "authentication", "but", "by", "can", "cannot", "could", "denied", "does", "empty", "error",
		"expired", "failed", "failure", "file", "for", "found", "from", "given", "has", "header", "in", "incorrect", "invalid", "key",
		"mismatch", "missing", "must", "no", "not", "on", "or", "permission", "provided", "refused", "rejected", "required",
		"returned", "should", "supplied", "the", "to", "token", "too", "unable", "unset", "with", "wrong",
	}
)

// certaintyOf judges a field as the name of a credential.
func certaintyOf(f field) certainty {
	parts := nameParts(f.text)
	found := noCredential
	for i, part := range parts {
		endsIn := func(ending string) bool { return strings.HasSuffix(part, ending) }
		isLast := i == len(parts)-1
		kind := strings.ToLower(f.before)
		if i > 0 {
			kind = parts[i-1]
		}
		switch {
		case !isLast && hasExtension(f.text) && !slices.Contains([]string{"key", "pass", "pwd"}, parts[len(parts)-1]):
			// A file's name: "password.c:12".
		case part == "key" && (kind == "secret" || slices.Contains(keyKinds, kind)):
			found = credential
		case slices.ContainsFunc(credentialEndings, endsIn) && isLast:
			found = credential
		case slices.ContainsFunc(credentialEndings, endsIn): // PASSWORD_PROD, but also PASSWORD_FILE
			found = max(found, maybeCredential)
		case isLast && (slices.ContainsFunc(maybeEndings, endsIn) || slices.Contains(maybeWords, part)):
			found = max(found, maybeCredential)
		}
	}
	return found
}

// A link is how a value is tied to the name before it.
type link uint8

const (
	inSentence link = iota // password hunter2
	asOption               // --password hunter2
	assigned               // password=hunter2, <password>hunter2<
	labelled               // password: hunter2, password = hunter2
)

// namedSecret returns the value that follows a field, if that names a credential.
func namedSecret(line string, name field) (value span, ok bool) {
	sure := certaintyOf(name)
	if sure == noCredential || strings.Contains(name.text, "/") && !strings.HasPrefix(line[name.end:], "=") {
		return span{}, false
	}
	start, how, ok := valueAfter(line, name)
	if !ok {
		return span{}, false
	}
	value = span{start, valueEnd(line, start)}
	text := line[value.start:value.end]
	isQuoted := strings.IndexByte(quotes, line[start-1]) >= 0
	isLoose := !isQuoted && (how == inSentence || how == labelled)

	switch {
	case text == "", how == asOption && strings.HasPrefix(text, "--"):
		return span{}, false
	case isLoose && slices.Contains(prose, strings.ToLower(strings.TrimRight(text, ".!"))):
		return span{}, false
	case sure == maybeCredential && (isPath(text) || len(text) < 6 && only(text, "0123456789-.")):
		return span{}, false
	case sure == maybeCredential && how == inSentence && (len(text) < 4 || !isQuoted && isPlainWord(text)):
		return span{}, false
	case !isQuoted && strings.IndexByte("([{", text[0]) >= 0: // auth=('alice', 'hunter2')
		value.end = max(value.end, min(endBefore(line, start, ")]}")+1, len(line)))
	case !isQuoted && line[start-1] == '>' && strings.Contains(line[start:], "</"):
		value.end = start + strings.Index(line[start:], "</")
	case sure == credential && !isQuoted && (how == labelled || isScheme(text)):
		value.end = len(line) // a pass phrase, "Basic ..." or several cookies
	}
	return value, value.end > value.start
}

// valueAfter returns where the value after a name begins, past any opening quote.
func valueAfter(line string, name field) (start int, how link, ok bool) {
	rest := line[name.end:]
	if strings.ContainsAny(name.gap, quotes) { // the name's own closing quote
		rest = strings.TrimLeft(rest, quotes+`\]`)
	}
	spaced := strings.TrimLeft(rest, " \t")
	switch {
	case strings.HasPrefix(rest, "::"):
		return 0, 0, false
	case strings.HasPrefix(rest, ">") && strings.HasSuffix(name.gap, "<"):
		rest, how = rest[1:], assigned
	case strings.HasPrefix(spaced, "=") || strings.HasPrefix(spaced, ":"):
		rest, how = strings.TrimLeft(spaced, "=:>"), assigned
		if strings.HasPrefix(rest, " ") {
			how = labelled
		}
	case strings.HasPrefix(name.text, "-"):
		rest, how = strings.TrimPrefix(rest, ","), asOption
	case len(spaced) == len(rest):
		return 0, 0, false
	default:
		if word, after, _ := strings.Cut(spaced, " "); slices.Contains(copulas, strings.TrimSuffix(word, ":")) {
			rest = after
		}
	}
	rest = strings.TrimLeft(rest, " \t")
	for _, prefix := range []string{"", `\`, "b", "u"} { // JSON in JSON, and Python's strings
		if after, found := strings.CutPrefix(rest, prefix); found && after != "" && strings.IndexByte(quotes, after[0]) >= 0 {
			rest = after[1:]
			break
		}
	}
	return len(line) - len(rest), how, rest != ""
}

// isScheme reports whether a word is one of HTTP's ways to log in, which the secret follows.
func isScheme(word string) bool {
	return slices.Contains([]string{"basic", "bearer", "digest", "negotiate", "token"}, strings.ToLower(word))
}

func isPlainWord(text string) bool {
	return !strings.ContainsFunc(strings.TrimRight(text, ".!"), func(c rune) bool { return c < 128 && !scan.IsLetter(byte(c)) })
}
