package recorder

import (
	"encoding/json"
	"math/big"
	"strconv"

	pickle "github.com/kisielk/og-rek"
)

// A value is a part of a dump, as the decoder of JSON or of pickles gives it. What has another type than is asked for is empty.
type value struct{ data any }

func (v value) field(name string) value {
	switch data := v.data.(type) {
	case map[string]any:
		return value{data[name]}
	case map[any]any:
		return value{data[name]}
	}
	return value{}
}

func (v value) fields() map[string]value {
	all := map[string]value{}
	switch data := v.data.(type) {
	case map[string]any:
		for name, field := range data {
			all[name] = value{field}
		}
	case map[any]any:
		for name, field := range data {
			all[value{name}.text()] = value{field}
		}
	}
	return all
}

// list returns a list's or a tuple's first elements.
func (v value) list(most int) []value {
	elements, _ := v.data.([]any)
	if tuple, ok := v.data.(pickle.Tuple); ok {
		elements = tuple
	}
	all := make([]value, min(len(elements), most))
	for i := range all {
		all[i] = value{elements[i]}
	}
	return all
}

func (v value) text() string {
	text, _ := v.data.(string)
	return text
}

func (v value) flag() bool {
	flag, _ := v.data.(bool)
	return flag
}

// number also takes one that is written as a string, as JSON's counters are.
func (v value) number() (int64, bool) {
	digits := v.text()
	switch data := v.data.(type) {
	case int64:
		return data, true
	case *big.Int:
		return data.Int64(), data.IsInt64()
	case json.Number:
		digits = data.String()
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil
}

func (v value) count() int64 {
	n, _ := v.number()
	return n
}
