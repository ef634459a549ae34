// Hangdump says why a parallel job hangs.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// commands lists the subcommands, in the order of the help text.
func commands() []*cobra.Command {
	return []*cobra.Command{
		collectCommand(),
		analyzeCommand(),
		symbolizeCommand(),
		watchCommand(),
		doctorCommand(),
		permitCommand(),
		agentCommand(),
		relayCommand(),
		startCommand(),
	}
}

// An exitStatus is an error that only ends the command: what there was to say has been said.
type exitStatus int

// The exit statuses. Scripts depend on them.
const (
	exitOK      exitStatus = 0 // it did its job, whatever it found
	exitFailed  exitStatus = 1
	exitUsage   exitStatus = 2
	exitPartial exitStatus = 3 // a report was made, but some ranks or inputs could not be read
	exitEnded   exitStatus = 4 // watch ended a hung job
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	os.Exit(int(run(context.Background(), rootCommand())))
}

func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "hangdump",
		Short: "Say why a parallel job hangs",
		Long: `Hangdump says why a parallel job hangs: which ranks hold it up, in which call,
at which source line, and what to try. The job needs no preparation, and runs on.

Exit status: 0 it did its job, whatever it found; 1 it failed; 2 wrong usage;
3 a report was made, but some ranks or inputs could not be read;
4 watch ended a hung job.`,
		Example: `  hangdump collect --job 10332196       a running Slurm job, from a login node
  hangdump collect --pid 4711           the ranks below a local mpirun
  hangdump analyze slurm-10332196.out   a log, a text dump or a saved snapshot`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,

		Args:                       noCommand,
		RunE:                       func(root *cobra.Command, _ []string) error { return root.Help() },
		DisableFlagsInUseLine:      true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(commands()...)
	return root
}

// version is that of the module, which the Go tool takes from the repository.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// run executes the command line, and turns whatever goes wrong into one line and a status.
func run(ctx context.Context, root *cobra.Command) (status exitStatus) {
	defer func() {
		if cause := recover(); cause != nil {
			notice(root, "internal error: %v; please report it with the command line and hangdump --version", cause)
			status = exitFailed
		}
	}()

	// Cobra's own errors, which are all about usage, come before a command begins.
	began := false
	for _, cmd := range root.Commands() {
		if body := cmd.RunE; body != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return body(cmd, args)
			}
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case errors.As(err, &status):
		return status
	case !began || errors.As(err, new(usageError)):
		notice(root, "%s; see %s --help", strings.Join(strings.Fields(err.Error()), " "), cmd.CommandPath())
		return exitUsage
	}
	notice(root, "%v", err)
	return exitFailed
}
