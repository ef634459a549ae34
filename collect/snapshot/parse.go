package snapshot

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"hangdump/collect/snapshot/internal/pb"
)

// parse reads a file's message. It bounds the tables before they are parsed: a
// row of two bytes takes a hundred in memory, and a small file can unpack to very many.
func parse(message []byte, file *pb.Snapshot) error {
	const firstColumns, lastColumns, queueColumns = 16, 19, 30 // field numbers
	rows, size := 0, 0
	for rest := message; len(rest) > 0; {
		field, _, n := protowire.ConsumeField(rest)
		if n < 0 {
			return damaged(protowire.ParseError(n))
		}
		if (field < firstColumns || field > lastColumns) && field != queueColumns {
			size += n
		}
		if rows++; rows > maxTableRows {
			return tooLarge("distinct names, frames and stacks", maxTableRows)
		}
		if size > maxTableSize {
			return tooLarge("bytes of names, frames and stacks", maxTableSize)
		}
		rest = rest[n:]
	}
	if err := borrow(message, file.ProtoReflect()); err != nil {
		return damaged(err)
	}
	return nil
}

// borrow is proto.Unmarshal, but leaves large columns where they lie. They are
// nearly all of a large file, and protobuf has no option to spare their copy.
func borrow(message []byte, into protoreflect.Message) error {
	const large = 1 << 16
	merge, parsed := proto.UnmarshalOptions{Merge: true}, 0
	for at := 0; at < len(message); {
		number, kind, n := protowire.ConsumeField(message[at:])
		if n < 0 {
			return protowire.ParseError(n)
		}
		field := message[at : at+n]
		if at += n; n < large || kind != protowire.BytesType {
			continue
		}
		declared := into.Descriptor().Fields().ByNumber(number)
		if declared == nil || declared.IsList() || declared.Kind() != protoreflect.BytesKind && declared.Kind() != protoreflect.MessageKind {
			continue
		}
		if err := merge.Unmarshal(message[parsed:at-n], into.Interface()); err != nil {
			return err
		}
		parsed = at
		_, _, tag := protowire.ConsumeTag(field)
		value, _ := protowire.ConsumeBytes(field[tag:])
		if declared.Kind() == protoreflect.BytesKind {
			into.Set(declared, protoreflect.ValueOfBytes(value))
		} else if err := borrow(value, into.Mutable(declared).Message()); err != nil {
			return err
		}
	}
	return merge.Unmarshal(message[parsed:], into.Interface())
}
