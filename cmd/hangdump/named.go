package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hangdump/collect"
)

// namedFlags find processes without a scheduler.
type namedFlags struct {
	name  string
	lists []string
	file  string
	shell string
}

func (f *namedFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "your processes that run the executable or script `EXE`")
	flags.StringArrayVar(&f.lists, "hosts", nil, "look for --name on the hosts in `LIST`, such as 'node[1-64]', over ssh")
	flags.StringVar(&f.file, "hostfile", "", "look for --name on the hosts in `FILE`, as mpirun takes it")
	flags.StringVar(&f.shell, "rsh", "", "reach hosts with `CMD` instead of ssh")
	cmd.MarkFlagsMutuallyExclusive("hosts", "hostfile")
}

func (f *namedFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	remote := given("hosts") || given("hostfile")
	switch {
	case (remote || given("name")) && f.name == "":
		return usagef("say which executable to look for: --name EXE, with --hosts or --hostfile for other hosts")
	case given("rsh") && strings.TrimSpace(f.shell) == "":
		return usagef("--rsh takes a command, such as 'ssh -p 2222'")
	case given("rsh") && !remote && !given("job"):
		return usagef("--rsh needs hosts to reach: --hosts, --hostfile or --job")
	}
	return nil
}

func (f *namedFlags) find(cmd *cobra.Command) (*collect.Target, error) {
	var hosts []string
	var err error
	switch {
	case cmd.Flags().Changed("hosts"):
		if hosts, err = collect.ReadHosts(strings.NewReader(strings.Join(f.lists, " "))); err != nil {
			return nil, usagef("--hosts: %w", err)
		}
	case cmd.Flags().Changed("hostfile"):
		if hosts, err = readHostFile(f.file); err != nil {
			return nil, fmt.Errorf("--hostfile: %w", err)
		}
	}
	return collect.Named(f.name, hosts...)
}

func readHostFile(name string) ([]string, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hosts, err := collect.ReadHosts(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return hosts, nil
}
