package python

import (
	"encoding/binary"

	"hangdump/collect/internal/inspect/mem"
)

// A layout holds the offsets of the fields that are read, for one release of
// CPython on a 64-bit CPU. Each is named after its field in CPython's headers.
type layout struct {
	minor int

	interpreters, nextInterpreter, threads int
	// The GIL lies in the run time up to 3.11, and then in each interpreter.
	gilHolder, gilLocked int
	mainThread           int // in the run time; only where threads have no native id

	nextThread, threadID, nativeThreadID int
	// frame leads to the innermost frame, in 3.11 and 3.12 by way of a _PyCFrame.
	frame, cframeCurrent int

	previous, code, instruction, owner, locals, globals int

	fileName, name, firstLine, lineTable, localNames, bytecode int
	tupleItems, cachedKeys                                     int
}

// layouts are those of the releases that publish none.
var layouts = map[int]layout{
	8: {
		interpreters: 32, threads: 8, gilHolder: 1160, gilLocked: 1168, mainThread: 72, nextThread: 8, threadID: 176, frame: 24,
		previous: 24, code: 32, instruction: 104, locals: 360, globals: 48,
		fileName: 104, name: 112, firstLine: 40, lineTable: 120, localNames: 72, tupleItems: 24,
	},
	9: {
		interpreters: 32, threads: 8, gilHolder: 360, gilLocked: 368, mainThread: 72, nextThread: 8, threadID: 176, frame: 24,
		previous: 24, code: 32, instruction: 104, locals: 360, globals: 48,
		fileName: 104, name: 112, firstLine: 40, lineTable: 120, localNames: 72, tupleItems: 24,
	},
	10: {
		interpreters: 32, threads: 8, gilHolder: 360, gilLocked: 368, mainThread: 72, nextThread: 8, threadID: 176, frame: 24,
		previous: 24, code: 32, instruction: 96, locals: 352, globals: 48,
		fileName: 104, name: 112, firstLine: 40, lineTable: 120, localNames: 72, tupleItems: 24,
	},
	11: {
		interpreters: 40, threads: 16, gilHolder: 368, gilLocked: 376, nextThread: 8, threadID: 152, nativeThreadID: 160,
		frame: 56, cframeCurrent: 8, previous: 48, code: 32, instruction: 56, owner: 69, locals: 72, globals: 8,
		fileName: 112, name: 120, firstLine: 72, lineTable: 136, localNames: 96, bytecode: 184, tupleItems: 24, cachedKeys: 872,
	},
	12: {
		interpreters: 40, threads: 72, gilHolder: 1048, gilLocked: 1056, nextThread: 8, threadID: 136, nativeThreadID: 144,
		frame: 56, previous: 8, instruction: 56, owner: 70, locals: 72, globals: 24,
		fileName: 112, name: 120, firstLine: 68, lineTable: 136, localNames: 96, bytecode: 192, tupleItems: 24, cachedKeys: 880,
	},
}

// published says where in _Py_DebugOffsets each offset stands, since that structure
// changes between releases too. The last two, which it lacks, are given as they are.
var published = map[int]layout{
	13: {
		interpreters: 40, nextInterpreter: 64, threads: 72, gilHolder: 144, gilLocked: 136,
		nextThread: 168, threadID: 192, nativeThreadID: 200, frame: 184, previous: 232, code: 240, instruction: 248, owner: 264, locals: 256,
		fileName: 280, name: 288, firstLine: 312, lineTable: 304, localNames: 328, bytecode: 344, tupleItems: 408, globals: 24, cachedKeys: 880,
	},
	14: {
		interpreters: 40, nextInterpreter: 64, threads: 72, gilHolder: 152, gilLocked: 144,
		nextThread: 192, threadID: 216, nativeThreadID: 224, frame: 208, previous: 256, code: 264, instruction: 272, owner: 288, locals: 280,
		fileName: 320, name: 328, firstLine: 352, lineTable: 344, localNames: 368, bytecode: 384, tupleItems: 456, globals: 24, cachedKeys: 880,
	},
	15: {
		interpreters: 40, nextInterpreter: 64, threads: 72, gilHolder: 152, gilLocked: 144,
		nextThread: 192, threadID: 240, nativeThreadID: 248, frame: 208, previous: 320, code: 328, instruction: 336, owner: 352, locals: 344,
		fileName: 384, name: 392, firstLine: 416, lineTable: 408, localNames: 432, bytecode: 448, tupleItems: 552, globals: 24, cachedKeys: 888,
	},
}

// firstSymbols name a function that each release was the first to export, for those without Py_Version.
var firstSymbols = []struct {
	minor  int
	symbol string
}{{10, "Py_NewRef"}, {9, "PyFrame_GetBack"}, {8, "PyConfig_Read"}}

// minorVersion returns 12 for Python 3.12, and 0 for a release before 3.8.
func minorVersion(r *mem.Reader, symbols mem.Symbols) int {
	if version := r.Read(symbols.Address("Py_Version"), 4); version != nil {
		return int(binary.LittleEndian.Uint32(version) >> 16 & 0xff)
	}
	for _, first := range firstSymbols {
		if symbols.Address(first.symbol) != 0 {
			return first.minor
		}
	}
	return 0
}

// layoutOf returns the layout of the release whose _PyRuntime lies at an address.
func layoutOf(r *mem.Reader, runtime uint64, minor int) (layout, bool) {
	if l, ok := layouts[minor]; ok {
		l.minor = minor
		return l, true
	}
	const size, freeThreadedAt, largestOffset = 576, 16, 1 << 20
	l, ok := published[minor]
	offsets := r.Read(runtime, size)
	// A build without the GIL has larger objects, and a copy of the bytecode for each thread.
	if !ok || offsets == nil || string(offsets[:8]) != "xdebugpy" || offsets.Word(freeThreadedAt) != 0 {
		return layout{}, false
	}
	for _, field := range []*int{
		&l.interpreters, &l.nextInterpreter, &l.threads, &l.gilHolder, &l.gilLocked, &l.nextThread, &l.threadID, &l.nativeThreadID,
		&l.frame, &l.previous, &l.code, &l.instruction, &l.owner, &l.locals,
		&l.fileName, &l.name, &l.firstLine, &l.lineTable, &l.localNames, &l.bytecode, &l.tupleItems,
	} {
		if offsets.Word(*field) > largestOffset {
			return layout{}, false
		}
		*field = int(offsets.Word(*field))
	}
	l.minor = minor
	return l, true
}
