package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/fatih/color"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"hangdump/analyze"
	"hangdump/analyze/report"
)

// An output is how and where a command writes its report.
type output struct {
	formatName, source string
	file               string // standard output if empty
	rank               int

	format  report.Format
	options report.Options
}

// addOutput gives a command the flags that shape a report.
func addOutput(cmd *cobra.Command) *output {
	var names, choices []string
	for _, format := range report.Formats() {
		names = append(names, format.Name)
		choices = append(choices, cobra.CompletionWithDesc(format.Name, format.Summary))
	}
	o, flags := new(output), cmd.Flags()
	flags.StringVar(&o.formatName, "format", "", "the report's `FORMAT`: "+strings.Join(names, ", "))
	flags.BoolVar(&o.options.Tree, "tree", false, "show the merged call tree")
	flags.BoolVar(&o.options.Full, "full", false, "leave nothing out: every class, thread, frame and saved log line")
	flags.IntVar(&o.rank, "rank", 0, "show rank `N` alone, with all its threads and waits")
	flags.StringVar(&o.source, "source", "", "put the lines around each call site, from `DIR`, into an HTML report")
	cmd.MarkFlagsMutuallyExclusive("rank", "tree")
	cobra.CheckErr(cmd.MarkFlagDirname("source"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	return o
}

// check finds mistakes in the flags, before any work is done.
func (o *output) check(cmd *cobra.Command) (err error) {
	o.format = report.ForFile(o.file)
	if o.formatName != "" {
		if o.format, err = report.Lookup(o.formatName); err != nil {
			return usageError{err}
		}
	}
	for _, only := range []struct {
		flag    string
		formats []string
	}{{"tree", []string{"text", "dot"}}, {"rank", []string{"text"}}, {"source", []string{"html"}}} {
		if cmd.Flags().Changed(only.flag) && !slices.Contains(only.formats, o.format.Name) {
			return usagef("--%s needs --format %s, not %s", only.flag, strings.Join(only.formats, " or "), o.format.Name)
		}
	}
	if cmd.Flags().Changed("rank") {
		if o.rank < 0 {
			return usagef("--rank %d: ranks count from 0", o.rank)
		}
		o.options.Rank = &o.rank
	}
	if o.source != "" {
		root, err := os.OpenRoot(o.source)
		if err != nil {
			return fmt.Errorf("%w; give --source the folder that holds the program's source", err)
		}
		o.options.Source = root.FS()
	}
	if o.file != "" {
		return nil
	}
	o.options.Color = !color.NoColor
	return o.fits(cmd.OutOrStdout())
}

// fits keeps a binary format off a terminal.
func (o *output) fits(w io.Writer) error {
	if file, ok := w.(*os.File); ok && o.format.Binary && term.IsTerminal(int(file.Fd())) {
		return usagef("%s is a binary format, unfit for a terminal: send it to a file", o.format.Name)
	}
	return nil
}

// write writes the report, and returns exitPartial if it lacks something.
// saved names the snapshot's file, if one was just written.
func (o *output) write(cmd *cobra.Command, r *analyze.Report, saved string) error {
	o.options.Saved = saved
	// Whole first, so that a report which cannot be made empties no file.
	var whole bytes.Buffer
	if err := o.format.Write(&whole, r, o.options); err != nil {
		return err
	}
	if err := o.deliver(cmd, &whole); err != nil {
		return err
	}
	if len(r.Missing) > 0 {
		return exitPartial
	}
	return nil
}

func (o *output) deliver(cmd *cobra.Command, whole *bytes.Buffer) error {
	if o.file == "" {
		_, err := whole.WriteTo(cmd.OutOrStdout())
		return err
	}
	// Not by renaming: the name may be a link, a pipe or a device.
	file, err := os.Create(o.file)
	if err == nil {
		if err := o.fits(file); err != nil {
			file.Close()
			return err
		}
		_, err = whole.WriteTo(file)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the report: %w; choose another place with -o", err)
	}
	return nil
}
