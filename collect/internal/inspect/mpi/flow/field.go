package flow

// CopiedField returns the offset of the word that a function copies from the structure
// at its argument "from" to the start of that at its argument "to". That shows a layout
// which no symbol tells. It fails if the function puts anything else there.
func (f *File) CopiedField(entry uint64, from, to int) (offset int64, ok bool) {
	fn := f.function(entry)
	if fn == nil {
		return 0, false
	}
	for _, v := range fn.storedAt(value{base: firstArgument + name(to)}) {
		source, isLoaded := fn.loads[v.base]
		isField := isLoaded && source.exact && source.at.base == firstArgument+name(from) && !source.at.narrow
		if !isField || v != (value{base: v.base}) || ok && source.at.offset != offset {
			return 0, false
		}
		offset, ok = source.at.offset, true
	}
	return offset, ok
}

// storedAt returns the words that the function writes to an address.
func (f *function) storedAt(address value) (stored []value) {
	for index, in := range f.insts {
		s := f.before(index)
		s.onStore = func(at, v value) {
			if at == address {
				stored = append(stored, v)
			}
		}
		step{s, in, f, index}.run()
	}
	return stored
}
