package main

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hangdump/collect"
	"hangdump/collect/ranges"
)

func doctorCommand() *cobra.Command {
	var flags targetFlags
	cmd := &cobra.Command{
		Use:   "doctor [--job ID | --pid PID]",
		Short: "Say whether attaching will work, and if not, what to change",
		Long: `Doctor attaches to a child of its own and tries all else that collecting needs:
here, or with --job on that job's nodes. With --job or --pid it also asks the
kernel whether the ranks may be read, which they do not notice.
It exits with status 1 if attaching would fail.`,
		Example: `  hangdump doctor
  hangdump doctor --job 10332196`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop, err := flags.bounded(cmd)
			if err != nil {
				return err
			}
			defer stop()
			target, err := flags.find(ctx, cmd)
			if err != nil {
				return err
			}
			checks, err := target.Check(ctx)
			if err != nil {
				return err
			}
			return writeChecks(cmd, append(checks, collect.CheckTools(ctx)...))
		},
	}
	flags.add(cmd)
	cmd.Flags().IntSliceVar(&flags.pids, "pid", nil, "local processes, by `PID`; for a launcher such as mpirun, all ranks below it")
	cmd.MarkFlagsMutuallyExclusive("job", "pid")
	return cmd
}

func writeChecks(cmd *cobra.Command, checks []collect.Check) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	conclusion, status := "Attaching will work.", error(nil)
	for _, check := range checks {
		mark := "ok"
		if check.Unsure && status == nil {
			conclusion = "Attaching will work on ranks that allow it."
		}
		if check.Fatal {
			mark, conclusion, status = "FAIL", "Attaching would fail.", exitFailed
		} else if !check.OK {
			mark = "note"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", mark, cmp.Or(ranges.FoldHosts(check.Hosts), "here"), printable(check.Name), printable(check.Detail))
		if check.Remedy != "" {
			fmt.Fprintf(table, "\t\t\tRemedy: %s\n", printable(check.Remedy))
		}
	}
	fmt.Fprintf(table, "\n%s\n", conclusion)
	return cmp.Or(table.Flush(), status)
}
