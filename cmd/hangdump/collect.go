package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hangdump/analyze"
	"hangdump/analyze/report"
	"hangdump/collect"
	"hangdump/collect/snapshot"
)

const (
	maxSamples = 100_000
	// The second look, for a job that may be slow and not stuck.
	longerSamples  = 4
	longerInterval = time.Second
)

// A collection is one run of the collect command.
type collection struct {
	target     targetFlags
	look       collect.Look
	noLogs     bool
	saveValues bool
	file       string
	output     *output
}

func collectCommand() *cobra.Command { return new(collection).command() }

func (c *collection) command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "collect {--job ID | --pid PID[,PID] | --name EXE [--hosts LIST]}",
		Short: "Read a live job, save a snapshot, and say why it hangs",
		Long: `Collect reads the stacks of every rank of a running job, saves them as a snapshot,
and prints a report. It only reads: the job runs on.

Where one second cannot tell slow from stuck, it looks a few seconds longer,
unless --samples is given. Ctrl-C saves and reports what has arrived.`,
		Example: `  hangdump collect --job 10332196                 every rank of a Slurm job
  hangdump collect --job 10332196.2               one step; 10332196_5 is an array task
  hangdump collect --pid 4711                     the ranks below a local mpirun
  hangdump collect --name ocean --hosts 'n[1-8]'  without a scheduler, over ssh
  hangdump collect --job 10332196 --samples 30 --interval 1s -o slow.hangdump`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("say what %[1]s is: --job %[1]s or --pid %[1]s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	c.target.add(cmd)
	flags := cmd.Flags()
	flags.IntSliceVar(&c.target.pids, "pid", nil, "local processes, by `PID`; for a launcher such as mpirun, all ranks below it")
	c.target.named.add(cmd)
	flags.IntVar(&c.look.Samples, "samples", 5, "take `N` samples")
	flags.DurationVar(&c.look.Interval, "interval", 250*time.Millisecond, "the `TIME` from one sample to the next")
	flags.StringVar(&c.look.Backend, "backend", "native", "take stacks with `TOOL`: "+strings.Join(collect.Backends(), ", "))
	flags.StringVarP(&c.file, "output", "o", "", "save the snapshot as `FILE`, not as a new *.hangdump in this folder")
	flags.StringArrayVar(&c.look.Logs, "log", nil, "also read the ends of the logs that match `GLOB`")
	flags.BoolVar(&c.noLogs, "no-logs", false, "read no log, so that the snapshot holds no text of one")
	addSaveValues(cmd, &c.saveValues)
	c.output = addOutput(cmd)
	cmd.MarkFlagsMutuallyExclusive("job", "pid", "name")
	cmd.MarkFlagsMutuallyExclusive("srun-arg", "pid", "name")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("backend", cobra.FixedCompletions(collect.Backends(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (c *collection) check(cmd *cobra.Command) error {
	if err := c.target.named.check(cmd); err != nil {
		return err
	}
	switch {
	case !cmd.Flags().Changed("job") && len(c.target.pids) == 0 && c.target.named.name == "":
		return usagef("say what to collect: --job ID, --pid PID or --name EXE")
	case slices.ContainsFunc(c.target.pids, func(pid int) bool { return pid <= 0 }):
		return usagef("--pid takes numbers above 0")
	case c.look.Samples < 1 || c.look.Samples > maxSamples:
		return usagef("--samples must be between 1 and %d", maxSamples)
	case c.look.Interval < 0 || c.look.Interval > 24*time.Hour:
		return usagef("--interval must be between 0 and 24h")
	case !slices.Contains(collect.Backends(), c.look.Backend):
		return usagef("no back end %q: choose one of %s", c.look.Backend, strings.Join(collect.Backends(), ", "))
	case report.ForFile(c.file).Name != "text":
		return usagef("here -o names the snapshot; for a report, use --format %s > FILE, or analyze the snapshot with -o", report.ForFile(c.file).Name)
	case c.file == "-":
		return usagef("-o names the snapshot's file; standard output is for the report")
	}
	for _, glob := range c.look.Logs {
		if _, err := filepath.Match(glob, ""); err != nil {
			return usagef("--log %q: %w", glob, err)
		}
	}
	return c.output.check(cmd)
}

func (c *collection) run(cmd *cobra.Command) error {
	if err := c.check(cmd); err != nil {
		return err
	}
	s, report, err := c.collect(cmd)
	if err != nil {
		return err
	}
	saved, unsaved := save(s, c.file, c.saveValues)
	if unsaved == nil && c.saveValues && len(s.Values) > 0 {
		notice(cmd, holdsValues)
	}
	err = c.output.write(cmd, report, saved)
	if unsaved == nil {
		return err
	}
	if err != nil && !errors.Is(err, exitPartial) {
		notice(cmd, "%v", err)
	}
	return fmt.Errorf("the snapshot was not saved: %w; choose another place with -o", unsaved)
}

func (c *collection) collect(cmd *cobra.Command) (*snapshot.Snapshot, *analyze.Report, error) {
	ctx, stop, err := c.target.bounded(cmd)
	if err != nil {
		return nil, nil, err
	}
	defer stop()
	target, err := c.target.find(ctx, cmd)
	if err != nil {
		return nil, nil, err
	}
	if c.look.JobLogs = !c.noLogs; c.noLogs {
		c.look.Logs = nil
	}
	s, err := lookAt(ctx, cmd, target, c.look)
	if err != nil {
		return nil, nil, err
	}
	if state := target.Ended(); state != "" {
		notice(cmd, "job %s has ended (%s); this report comes from its logs", s.Job.ID, state)
	}
	report := analyze.Run(s)
	if !report.Undecided || cmd.Flags().Changed("samples") || target.Ended() != "" || ctx.Err() != nil {
		return s, report, nil
	}

	window := (longerSamples - 1) * longerInterval
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < window+2*time.Second {
		notice(cmd, "a longer look could change the verdict, but --timeout leaves no time for it")
		return s, report, nil
	}
	notice(cmd, "cannot tell slow from stuck yet; looking %v longer", window)
	more, err := lookAt(ctx, cmd, target, collect.Look{Samples: longerSamples, Interval: longerInterval, Backend: c.look.Backend})
	if err == nil {
		err = furtherLoss(s, more)
	}
	if err != nil {
		notice(cmd, "the longer look failed, so this report is of the first: %v", err)
		return s, report, nil
	}
	s = snapshot.Merge(s, more)
	return s, analyze.Run(s), nil
}

// furtherLoss returns what a second look missed and the first did not. Ranks that
// went with their job meanwhile would look as if they had left it.
func furtherLoss(first, second *snapshot.Snapshot) error {
	for _, lost := range second.Missing {
		if !slices.ContainsFunc(first.Missing, func(m snapshot.Missing) bool { return m.Reason == lost.Reason }) {
			return errors.New(lost.Reason)
		}
	}
	return nil
}

func lookAt(ctx context.Context, cmd *cobra.Command, target *collect.Target, look collect.Look) (*snapshot.Snapshot, error) {
	line := startProgress(cmd)
	defer line.end()
	look.Progress, look.Values = line.update, true
	return target.Collect(ctx, look)
}
