package dump

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"hangdump/collect/internal/exefit"
	"hangdump/collect/snapshot"
)

var errPackedCore = errors.New("a core of this size is read only from a plain file; unpack or save it first")

// core reads a core, all of which src holds, and content from its first byte.
func (r *reader) core(from source, src, content io.Reader) error {
	data, err := seekable(src, content)
	if errors.Is(err, errTooLarge) {
		return errPackedCore
	} else if err != nil {
		return err
	}
	return r.cores.Add(from.name, data)
}

// applyExe resolves with exe what the cores have not.
func (r *reader) applyExe(s *snapshot.Snapshot, exe string) error {
	fits, differs := r.cores.Exe()
	if !slices.ContainsFunc(s.Processes, func(p snapshot.Process) bool { return p.Origin != snapshot.Core }) {
		switch {
		case fits:
			return nil
		case differs:
			return fmt.Errorf("%s is not the program that ran: the core is of another build; give --exe the very build that ran, or leave it out", exe)
		}
	}
	return exefit.Apply(s, exe, fits)
}
