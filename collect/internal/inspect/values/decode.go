package values

import (
	"encoding/binary"
	"math"

	"hangdump/collect/snapshot"
	"hangdump/symbolize"
)

// decode returns no value for bytes that the type cannot hold. With doubtful set,
// the same goes for a NaN that no arithmetic makes, which is what a stray -1 looks like.
func decode(s *symbolize.Scalar, data []byte, doubtful bool) snapshot.Value {
	var padded [16]byte
	copy(padded[:], data)
	low, high := binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])
	if s.Encoding == symbolize.Float || s.Encoding == symbolize.Extended {
		kind, x, ok := decodeReal(s, low, high)
		const payload = 1<<51 - 1
		if !ok || doubtful && math.IsNaN(x) && math.Float64bits(x)&payload != 0 {
			return snapshot.Value{}
		}
		return snapshot.RealValue(kind, x)
	}

	unused := 64 - 8*s.Size
	if s.Bits > 0 {
		low, unused = low>>s.Shift, 64-s.Bits
	}
	unsigned, signed := low<<unused>>unused, int64(low<<unused)>>unused
	switch {
	case s.Encoding == symbolize.Signed:
		return snapshot.Value{Kind: snapshot.Integer, Bits: uint64(signed), Label: s.Enumerators[unsigned]}
	case s.Encoding == symbolize.Unsigned:
		return snapshot.Value{Kind: snapshot.Unsigned, Bits: unsigned, Label: s.Enumerators[unsigned]}
	case unsigned <= 1 || signed == -1: // Intel's Fortran writes true as -1
		return snapshot.Value{Kind: snapshot.Logical, Bits: unsigned & 1}
	}
	return snapshot.Value{}
}

// decodeReal rounds the wider formats to a float64, and refuses what is beyond its range.
func decodeReal(s *symbolize.Scalar, low, high uint64) (_ snapshot.ValueKind, x float64, ok bool) {
	switch s.Size {
	case 4:
		return snapshot.Single, float64(math.Float32frombits(uint32(low))), true
	case 8:
		return snapshot.Real, math.Float64frombits(low), true
	}
	// Both have a sign and an exponent of 15 bits. The x87 spells out the leading one.
	top, fraction := uint16(high), low
	if s.Encoding == symbolize.Float {
		top, fraction = uint16(high>>48), high<<16>>1|low>>49
		if top<<1 != 0 {
			fraction |= 1 << 63
		}
	}
	const bias, notFinite = 16383, 1<<15 - 1
	switch exponent := int(top & notFinite); {
	case exponent != notFinite:
		x = math.Ldexp(float64(fraction), exponent-bias-63)
		ok = !math.IsInf(x, 0) && (x != 0 || fraction == 0)
	case fraction<<1 == 0:
		x, ok = math.Inf(1), true
	default:
		x, ok = math.Float64frombits(0x7ff<<52|fraction<<1>>12|1<<51), true
	}
	if top>>15 != 0 {
		x = -x
	}
	return snapshot.Real, x, ok
}
