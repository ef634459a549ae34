// Package errorline tells the lines of a program's own output that report an error
// from those that only use the word. It knows English.
package errorline

import (
	"slices"
	"strconv"
	"strings"

	"hangdump/collect/internal/rankname"
	"hangdump/collect/internal/scan"
)

// A Severity says how surely a line tells of an error.
type Severity uint8

// The severities, from the mildest.
const (
	Harmless Severity = iota
	Hinted            // "Aborting"
	Stated            // "cannot open forcing.nc"
	Declared          // "ERROR: cannot open forcing.nc"
)

// troubles are the words that can make a line an error, in lower case.
var troubles = map[string]Severity{
	"error": Declared, "fatal": Declared, "severe": Stated, "panic": Stated, "critical": Stated, "exception": Stated,
	"failed": Stated, "failure": Stated, "cannot": Stated, "can't": Stated, "couldn't": Stated, "unable": Stated,
	"denied": Stated, "segmentation": Stated, "bad_alloc": Stated,
	"abort": Hinted, "aborted": Hinted, "aborting": Hinted, "invalid": Hinted, "illegal": Hinted, "diverged": Hinted, "nan": Hinted,
}

// phrases are troubles of two words.
var phrases = map[[2]string]Severity{
	{"could", "not"}: Stated, {"no", "such"}: Stated, {"no", "space"}: Stated, {"quota", "exceeded"}: Stated,
	{"not", "found"}: Hinted, {"not", "converge"}: Hinted, {"giving", "up"}: Hinted, {"timed", "out"}: Hinted,
}

// mildLevels mark a line as no error, whatever follows them.
var mildLevels = []string{"info", "debug", "trace", "note", "notice", "warning", "warn", "hint"}

// negations deny the trouble that follows them, or only plan for it.
var negations = []string{"no", "non", "not", "without", "zero", "on", "upon", "if", "ignore", "ignoring", "ignored", "expected"}

// measured come before or after an "error" that is a quantity or a setting.
var (
	measuredBefore = []string{
		"residual", "relative", "rel", "absolute", "abs", "l1", "l2", "linf", "inf", "h1", "rms", "max", "maximum", "min", "minimum",
		"mean", "average", "avg", "square", "squared", "standard", "std", "truncation", "rounding", "roundoff", "discretization",
		"discretisation", "estimated", "statistical", "numerical", "training", "train", "validation", "test", "energy", "mass",
		"conservation", "continuity", "local", "global", "total", "final", "initial", "this",
	}
	measuredAfter = []string{
		"norm", "norms", "estimate", "estimator", "tolerance", "tol", "bound", "rate", "bar", "bars", "threshold", "indicator",
		"handler", "handling", "checking", "check", "control", "correction", "analysis", "file", "log", "output", "count", "stack",
	}
)

// causal words follow an "error" that has happened.
var causal = []string{"in", "on", "at", "from", "while", "when", "during", "with", "code", "occurred", "detected", "encountered", "stop"}

// Judge returns a line's severity, and whether it is only a banner such as "*** ERROR ***",
// whose message is on the next line.
func Judge(line string) (worst Severity, isBanner bool) {
	if !mayTellOfTrouble(line) {
		return Harmless, false
	}
	var room [32]scan.Token
	// The ocean model NEMO stops with " ===>>> : E R R O R".
	tokens := scan.AppendTokens(room[:0], strings.Replace(line, "E R R O R", "ERROR:", 1), scan.Words)
	otherWords := 0
	for i, t := range tokens {
		if worst == Harmless && otherWords < 4 && isMildLevel(t) {
			return Harmless, false
		}
		found := severityOf(tokens, i)
		if found != Harmless && isExcused(tokens, i, line) {
			found = Harmless
		}
		if found == Harmless && scan.IsLetter(t.Text[0]) {
			otherWords++
		}
		worst = max(worst, found)
	}
	return worst, worst >= Stated && otherWords == 0
}

// isMildLevel reports whether a token is the level of a harmless line: "INFO", "warning:", "[debug]".
func isMildLevel(t scan.Token) bool {
	return t.Is(mildLevels...) && (t.Text != t.Lower || strings.ContainsAny(t.Marks(), ":]"))
}

// isLabel reports whether a token introduces a message: "error:", "[error]", "*** error ***".
func isLabel(t scan.Token) bool {
	marks := t.Marks()
	return strings.ContainsAny(marks, ":!]") || strings.Contains(marks, "**")
}

// severityOf judges token i by its words alone.
func severityOf(tokens []scan.Token, i int) Severity {
	t := tokens[i]
	isException := strings.HasSuffix(t.Text, "Error") || strings.HasSuffix(t.Text, "Exception")
	if isException && isLabel(t) { // "ValueError: ..."
		return Declared
	}
	return max(troubles[t.Lower], phrases[[2]string{t.Lower, scan.At(tokens, i+1).Lower}])
}

// isExcused reports whether what stands around token i makes it no error after all.
func isExcused(tokens []scan.Token, i int, line string) bool {
	t, before, next := tokens[i], scan.At(tokens, i-1), scan.At(tokens, i+1)
	isSetting := strings.Contains(t.Marks(), "=") && !isLabel(t)
	isInPath := strings.HasSuffix(before.Marks(), "/") || strings.HasPrefix(t.Marks(), "/")
	isDenied := before.Is(negations...) && !strings.ContainsAny(before.Marks(), ":]),;")
	// "0 failed", but not "rank 0 failed".
	isCountedNone := before.Text == "0" && before.Marks() == " " && rankname.OfWord(scan.At(tokens, i-2).Lower) == rankname.None
	// "failed: 0" and "error code 0", but not "ERROR: 0 cells".
	endsInZero := isZero(next) && (i+2 == len(tokens) || strings.Trim(next.Marks(), " ") != "") ||
		next.Is("code") && isZero(scan.At(tokens, i+2))
	switch {
	case isSetting, isInPath, isDenied, isCountedNone, endsInZero, isReal(next):
		return true
	case t.Is("critical", "severe", "exception"): // everyday words as well
		isSignal := before.Is("point") // the C library calls SIGFPE "Floating point exception"
		return !isLabel(t) && t.Text != strings.ToUpper(t.Text) && !next.Is(causal...) && !isSignal
	case t.Is("error"):
		return isQuantity(tokens, i, line)
	}
	return false
}

// isQuantity tells the error that numerical programs print at every step from a failure.
func isQuantity(tokens []scan.Token, i int, line string) bool {
	t, before, next := tokens[i], scan.At(tokens, i-1), scan.At(tokens, i+1)
	isFirstWord := !slices.ContainsFunc(tokens[:i], func(t scan.Token) bool { return scan.IsLetter(t.Text[0]) })
	standsOut := t.Text == "ERROR" && (isFirstWord || line != strings.ToUpper(line))
	switch {
	case !standsOut && before.Is(measuredBefore...) && strings.TrimSpace(before.Marks()) == "": // "residual error"
		return true
	case isLabel(t), next.IsNumber() && strings.Contains(t.Marks(), "#"): // "error # 161"
		return false
	case next.Text == "" && i > 1 && strings.HasPrefix(tokens[0].Rest, ": "): // "NetCDF: HDF error"
		return false
	case next.Is(measuredAfter...): // "error norm"
		return true
	case standsOut:
		return false
	case isReal(tokens[len(tokens)-1]): // "error at step 10: 1e-9"
		return true
	}
	beginsSentence := isFirstWord && t.Text == "Error" && next.Text != "" && next.Text == next.Lower
	return !beginsSentence && !next.Is(causal...) && !strings.HasSuffix(next.Lower, "ing")
}

func number(t scan.Token) (float64, bool) {
	if !t.IsNumber() {
		return 0, false
	}
	n, err := strconv.ParseFloat(strings.Replace(t.Lower, "d", "e", 1), 64) // Fortran's 1.0D-9
	return n, err == nil
}

func isZero(t scan.Token) bool {
	n, ok := number(t)
	return ok && n == 0 || t.Is("none", "false", "f", "off", "success")
}

func isReal(t scan.Token) bool {
	_, ok := number(t)
	return ok && !scan.All(t.Text, scan.IsDigit)
}
