package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"hangdump/analyze"
	"hangdump/analyze/report"
	"hangdump/cmd/hangdump/internal/watch"
	"hangdump/collect"
	"hangdump/collect/snapshot"
)

// A watching is one run of the watch command.
type watching struct {
	dog      watch.Watchdog
	job      string
	srunArgs []string
	files    []string
	attend   bool

	saveValues bool
}

func watchCommand() *cobra.Command {
	w := new(watching)
	cmd := &cobra.Command{
		Use:   "watch {-- COMMAND... | --job ID}",
		Short: "Watch a job, and save a snapshot when it hangs",
		Long: `Watch runs a command, or follows a running job, and when that hangs it saves a
snapshot and prints the verdict into the job's log. It also saves one shortly
before Slurm's time limit, and whenever it gets SIGUSR1.

A hang is no output and no progress for --after. With --kill it then ends the job
and exits with 4, but only if every rank provably waited for that whole time.
Otherwise the command's input, output, signals and exit status pass through.`,
		Example: `  hangdump watch --after 10m --kill -- srun ./model
  hangdump watch --progress-file 'history/*.nc' -- mpirun ./model
  hangdump watch --job 10332196 --on-hang 'mail -s "$HANGDUMP_SUMMARY" "$USER" </dev/null'`,
		RunE: w.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.StringVar(&w.job, "job", "", "watch the running Slurm job `ID`")
	flags.DurationVar(&w.dog.After, "after", 10*time.Minute, "the `TIME` without progress that makes a hang")
	flags.BoolVar(&w.dog.Kill, "kill", false, "end a hung job once its snapshot is saved")
	flags.StringVar(&w.dog.Hook, "on-hang", "", "run the shell command `CMD` at each hang, with $HANGDUMP_SNAPSHOT and $HANGDUMP_VERDICT")
	flags.StringArrayVar(&w.files, "progress-file", nil, "a change of a file that matches `GLOB` counts as output")
	flags.BoolVar(&w.dog.TrustSilence, "trust-silence", false, "treat silence alone as a hang; only if a healthy run always writes within --after")
	flags.DurationVar(&w.dog.Timeout, "timeout", time.Minute, "give up on the nodes' answers, or on the --on-hang command, after this `TIME`")
	flags.StringArrayVar(&w.srunArgs, "srun-arg", nil, "give hangdump's own srun `ARG` as well")
	addSaveValues(cmd, &w.saveValues)
	flags.BoolVar(&w.attend, "attend", false, "be the watchdog of the process whose pid follows")
	cobra.CheckErr(flags.MarkHidden("attend"))
	return cmd
}

// relayCommand is what watch puts between a job and a pipe.
func relayCommand() *cobra.Command {
	return &cobra.Command{Use: watch.RelayCommand, Hidden: true, RunE: func(*cobra.Command, []string) error { return watch.Relay() }}
}

// startCommand is what watch's command begins as.
func startCommand() *cobra.Command {
	start := func(cmd *cobra.Command, args []string) error {
		status, err := watch.Start(args)
		notice(cmd, "%v", err)
		return exitStatus(status)
	}
	return &cobra.Command{Use: watch.StartCommand, Hidden: true, DisableFlagParsing: true, RunE: start}
}

func (w *watching) check(cmd *cobra.Command, args []string) error {
	switch {
	case cmd.Flags().Changed("job") == (len(args) > 0):
		return usagef("say what to watch: either -- COMMAND or --job ID")
	case w.dog.After < time.Second || w.dog.After > 10*24*time.Hour:
		return usagef("--after must be between 1s and 240h")
	case w.dog.Timeout <= 0:
		return usagef("--timeout must be above 0")
	}
	for _, glob := range w.files {
		if _, err := filepath.Match(glob, ""); err != nil {
			return usagef("--progress-file %q: %w", glob, err)
		}
	}
	return nil
}

func (w *watching) run(cmd *cobra.Command, args []string) error {
	if err := w.check(cmd, args); err != nil {
		return err
	}
	w.dog.Notice = func(format string, args ...any) { notice(cmd, format, args...) }
	if len(args) > 0 && !w.attend {
		own := os.Args[1 : len(os.Args)-len(args)]
		if own[len(own)-1] == "--" {
			own = own[:len(own)-1]
		}
		status, killed := watch.Wrapper{Command: args, WatchdogArgs: append(own[:len(own):len(own)], "--attend"), Notice: w.dog.Notice}.Run()
		if killed {
			return exitEnded
		}
		return exitStatus(status)
	}

	w.dog.Signs = &watch.Signs{Patterns: w.files, Logs: []*os.File{os.Stderr}}
	w.dog.Publish, w.dog.Poll = w.publish, min(max(w.dog.After/10, 500*time.Millisecond), 30*time.Second)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a log that nobody reads is no reason to stop
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if w.attend {
		pid, err := strconv.Atoi(args[0])
		if err != nil {
			return usageError{err}
		}
		if collect.EnclosingJob() != "" { // it is suspended with the job, so only the time limit needs asking for
			w.dog.Poll = min(max(w.dog.After, time.Minute), 10*time.Minute)
		}
		ctx = watch.Attend(ctx, &w.dog, watch.Command{PID: pid, SrunArgs: w.srunArgs})
	} else if err := w.follow(ctx); err != nil {
		return err
	}
	cmd.SetErr(w.dog.Signs)
	if w.dog.Run(ctx) {
		return exitEnded
	}
	return nil
}

// follow points the watchdog at a job that runs already.
func (w *watching) follow(ctx context.Context) error {
	now, asked := make(chan struct{}), make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		for range asked {
			now <- struct{}{}
		}
	}()

	ctx, cancel := context.WithTimeout(ctx, w.dog.Timeout)
	defer cancel()
	target, err := collect.Job(ctx, w.job, w.srunArgs...)
	if errors.Is(err, collect.ErrJobID) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	if status, err := target.Status(ctx); err != nil {
		return err
	} else if status.Ended {
		return fmt.Errorf("job %s has ended; run hangdump collect --job %[1]s to analyze its logs", w.job)
	}
	w.dog.Job, w.dog.Now = watch.Batch{ID: w.job, SrunArgs: w.srunArgs, Target: target}, now

	signs := w.dog.Signs
	var logs []string
	if os.Geteuid() != 0 { // root opens no file that the job's owner names
		signs.Patterns = append(signs.Patterns, target.Logs()...)
		for _, pattern := range target.Logs() {
			names, _ := filepath.Glob(pattern)
			logs = append(logs, names...)
		}
	}
	if w.dog.TrustSilence && len(logs) == 0 && len(w.files) == 0 {
		return fmt.Errorf("job %s's output cannot be read from here, so --trust-silence would take it for hung; name a --progress-file", w.job)
	}
	if log := appendTo(logs); log != nil {
		signs.Logs = append(signs.Logs, log)
	}
	return nil
}

// appendTo opens the first of a job's logs, unless this program writes there anyway.
func appendTo(logs []string) *os.File {
	if len(logs) == 0 {
		return nil
	}
	own, _ := os.Stderr.Stat()
	if info, err := os.Stat(logs[0]); err != nil || !info.Mode().IsRegular() || os.SameFile(info, own) {
		return nil
	}
	log, _ := os.OpenFile(logs[0], os.O_WRONLY|os.O_APPEND, 0) // standard error will do, if not
	return log
}

func (w *watching) publish(cause string, s *snapshot.Snapshot, r *analyze.Report) (string, error) {
	name, unsaved := save(s, "", w.saveValues) // first, since the log may lie on the mount that the job hangs on
	w.dog.Notice("%s", cause)
	if err := report.ForFile("").Write(w.dog.Signs, r, report.Options{Saved: name}); err != nil {
		w.dog.Notice("the report could not be made: %v", err)
	}
	if unsaved != nil {
		return "", unsaved
	}
	if w.saveValues && len(s.Values) > 0 {
		w.dog.Notice(holdsValues)
	}
	return filepath.Abs(name)
}
