package objects

import "bytes"

// A DataType is the type of a call's items.
type DataType struct {
	Size int64
	Name string // of a predefined one
}

const maxTypeSize = 1 << 48

// DataType learns where a type has its size and name from two predefined ones.
func (o *openMPI) DataType(h Handle) (DataType, bool) {
	const class, length = "ompi_datatype_t", 512
	if o.typeSizeAt == 0 {
		integer := o.object(o.variable("ompi_mpi_int"), class, length)
		double := o.object(o.variable("ompi_mpi_double"), class, length)
		o.typeSizeAt = integer.Find(8, func(at int) bool { return integer.Word(at) == 4 && double.Word(at) == 8 })
		o.typeNameAt = bytes.LastIndex(double, []byte("MPI_DOUBLE\x00"))
	}
	b := o.object(o.pointer(h, "ompi_datatype_f_to_c_table"), class, length)
	if b == nil || o.typeSizeAt <= 0 || b.Word(o.typeSizeAt) > maxTypeSize {
		return DataType{}, false
	}
	t := DataType{Size: int64(b.Word(o.typeSizeAt))}
	if name := b.Text(o.typeNameAt); len(name) > 4 && name[:4] == "MPI_" {
		t.Name = name
	}
	return t, true
}

// mpichTypes names the commonest predefined types, whose handles are part of MPICH's ABI.
var mpichTypes = map[uint32]string{
	0x4c000101: "MPI_CHAR", 0x4c00010d: "MPI_BYTE", 0x4c000405: "MPI_INT", 0x4c000406: "MPI_UNSIGNED",
	0x4c000807: "MPI_LONG", 0x4c000808: "MPI_UNSIGNED_LONG", 0x4c000809: "MPI_LONG_LONG",
	0x4c00040a: "MPI_FLOAT", 0x4c00080b: "MPI_DOUBLE",
	0x4c00011a: "MPI_CHARACTER", 0x4c00041b: "MPI_INTEGER", 0x4c00041c: "MPI_REAL", 0x4c00041d: "MPI_LOGICAL",
	0x4c00081e: "MPI_COMPLEX", 0x4c00081f: "MPI_DOUBLE_PRECISION", 0x4c001022: "MPI_DOUBLE_COMPLEX",
}

// DataType takes a predefined type's size from its handle. A derived one has its
// size before its extent, which must be the distance of the two bounds that follow.
func (m *mpich) DataType(h Handle) (DataType, bool) {
	const sizeAt, extentAt, upperAt, lowerAt = 8, 16, 24, 32
	handle := uint32(h.Value)
	if kindOf(handle) != datatypeKind {
		return DataType{}, false
	}
	if size := int64(handle >> 8 & 0xff); handle>>30 == builtin {
		return DataType{size, mpichTypes[handle]}, size > 0
	}
	b := m.Read(m.locate(m.typePool, handle), lowerAt+8)
	fits := b.Word(extentAt) != 0 && b.Word(extentAt) == b.Word(upperAt)-b.Word(lowerAt) && b.Word(sizeAt) <= maxTypeSize
	return DataType{Size: int64(b.Word(sizeAt))}, fits && isLive(b, datatypeKind)
}
