package snapshot

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"hangdump/collect/ranges"
)

// A ValueTable holds the values of variables in the processes of one world on one
// host, as of the end of one look. They are the user's data: see WithoutValues.
type ValueTable struct {
	World, Host string
	Time        time.Time // zero for cores
	Rows        []ValueRow
}

// WithoutValues returns the snapshot less its values, and so with no contents of the job's memory.
func (s *Snapshot) WithoutValues() *Snapshot {
	bare := *s
	bare.Values = nil
	return &bare
}

// A ValueRow says which processes hold one value in one variable.
type ValueRow struct {
	Variable *Variable
	Reading
	// Max is set where too many values differed to list them. Then these processes hold from Value up to Max.
	Max   Value
	Ranks ranges.Set
	PID   int // of the one process, if it has no rank
}

// A Variable is one number that the source names, in any language.
type Variable struct {
	Name     string // "dt", "grid.nx", "this->step", "clock::now"
	Function string // as its Frame has it; "" for a global
	File     string // the full path of its declaration
	Line     int
	Scope    Scope
	// Indirect says that it lies behind a pointer, and so belongs to some other object than the function's own.
	Indirect bool
}

// Identity is equal for two that are the same variable. A global may be declared in many places.
func (v Variable) Identity() Variable {
	if v.Scope == Global {
		v.File, v.Line = "", 0
	}
	return v
}

// Scope says where a variable is declared.
type Scope uint8

// The scopes. Their numbers are part of the file format.
const (
	Local Scope = iota
	Argument
	FileScope // a global of one source file
	Global
)

// A Reading is what was seen of one variable in one process.
type Reading struct {
	Value Value // in the last sample; of kind NoValue if it changed while it was read
	Trend Trend
	Uses  Uses
}

// Trend says how a value went from sample to sample.
type Trend uint8

// The trends. Their numbers are part of the file format.
const (
	SeenOnce Trend = iota
	Still
	Rising
	Falling
	Varying
)

// Moves reports whether the value was seen to change.
func (t Trend) Moves() bool { return t != SeenOnce && t != Still }

// Then returns the reading that sums up this one and a later one.
func (r Reading) Then(later Reading) Reading {
	step := Varying
	switch order := r.Value.Compare(later.Value); {
	case r.Value.Kind == NoValue || later.Value.Kind == NoValue:
	case order == 0:
		step = Still
	case r.Value.IsNaN() || later.Value.IsNaN():
	case order < 0:
		step = Rising
	default:
		step = Falling
	}
	for _, t := range []Trend{r.Trend, later.Trend} {
		if t.Moves() && step.Moves() && t != step {
			step = Varying
		} else if t.Moves() {
			step = t
		}
	}
	later.Trend = step
	return later
}

// Uses says what the code does with a variable, as far as that is known.
type Uses uint8

// The uses. Their bits are part of the file format.
const (
	MaybeUnset Uses = 1 << iota // a path leads here on which it gets no value
	Dead                        // the function will not read it again
	Tested                      // the function branches on it
	Counts                      // a loop of the function adds one to it
	Updated                     // the loop that the function is in assigns it
	Mentioned                   // it is a global that a function on the stack refers to
)

// Has reports whether any of these uses is set.
func (u Uses) Has(uses Uses) bool { return u&uses != 0 }

// A Value is a number, a logical or a member of an enumeration. Equal values are ==.
type Value struct {
	Kind  ValueKind
	Bits  uint64 // two's complement, or for Real and Single those of a float64
	Label string // an enumerator's name
}

// ValueKind says how a Value is read and written.
type ValueKind uint8

// The kinds of value. Their numbers are part of the file format.
const (
	NoValue ValueKind = iota
	Integer
	Unsigned
	Logical
	Real
	Single // a Real that has only the digits of a float32
)

// RealValue returns a value of kind Real or Single. All NaNs become one.
func RealValue(kind ValueKind, x float64) Value {
	if math.IsNaN(x) {
		x = math.NaN()
	}
	return Value{Kind: kind, Bits: math.Float64bits(x)}
}

// IsReal reports whether the value is of floating point.
func (v Value) IsReal() bool { return v.Kind == Real || v.Kind == Single }

// Float returns the value as a number.
func (v Value) Float() float64 {
	switch {
	case v.IsReal():
		return math.Float64frombits(v.Bits)
	case v.Kind == Integer:
		return float64(int64(v.Bits))
	}
	return float64(v.Bits)
}

// IsNaN reports whether the value is not a number.
func (v Value) IsNaN() bool { return math.IsNaN(v.Float()) }

// IsFinite reports whether the value is neither NaN nor infinite.
func (v Value) IsFinite() bool { return !v.IsNaN() && !math.IsInf(v.Float(), 0) }

// Compare orders values by kind and then by size, with NaN first.
func (v Value) Compare(w Value) int {
	switch {
	case v.Kind != w.Kind:
		return cmp.Compare(v.Kind, w.Kind)
	case v.IsReal():
		return cmp.Compare(v.Float(), w.Float())
	case v.Kind == Integer:
		return cmp.Compare(int64(v.Bits), int64(w.Bits))
	}
	return cmp.Compare(v.Bits, w.Bits)
}

// String gives "418", "7.5e-07", "NaN", "true" or an enumerator, with every digit that the value has.
func (v Value) String() string {
	switch {
	case v.Label != "":
		return v.Label
	case v.Kind == Integer:
		return strconv.FormatInt(int64(v.Bits), 10)
	case v.Kind == Unsigned:
		return strconv.FormatUint(v.Bits, 10)
	case v.Kind == Logical:
		return strconv.FormatBool(v.Bits != 0)
	case v.Kind == Real:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case v.Kind == Single:
		return strconv.FormatFloat(v.Float(), 'g', -1, 32)
	}
	return ""
}
