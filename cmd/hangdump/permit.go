package main

import (
	"github.com/spf13/cobra"

	"hangdump/cmd/hangdump/internal/standin"
)

func permitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "permit -- COMMAND [ARG...]",
		Short: "Start a rank so that hangdump may read it under Yama's limits",
		Long: `Permit lifts Yama's limit (kernel.yama.ptrace_scope=1) for one process, and then
becomes COMMAND, with the same pid, environment, files and signal settings. Any
process of the same user may then attach to it, as where ptrace_scope is 0. Other
users may not. Children do not inherit this, so put permit right before the program.

It exits with status 127 if COMMAND is not found, and 126 if it cannot be run.`,
		Example: `  srun hangdump permit -- ./ocean input.nml
  mpirun -n 64 hangdump permit -- ./ocean input.nml`,
		RunE: func(cmd *cobra.Command, argv []string) error {
			if len(argv) == 0 {
				return usagef("name the command to start, after --")
			}
			// The job matters more than the chance to look at it.
			if err := permitTracing(); err != nil {
				notice(cmd, "cannot permit attaching (%v); starting %s all the same", err, argv[0])
			}
			status, err := standin.Exec(argv, standin.Inherited())
			notice(cmd, "cannot run %s: %v", argv[0], err)
			return exitStatus(status)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
