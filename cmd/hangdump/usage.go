package main

import (
	"errors"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var jobID = regexp.MustCompile(`^\d[\d._+]*$`)

// noCommand refuses a first word that is no command, and says which one was probably meant.
func noCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	word := args[0]
	if near := root.SuggestionsFor(word); len(near) > 0 {
		return usagef("unknown command %q: perhaps you meant %s", word, near[0])
	}
	if _, err := os.Stat(word); err == nil {
		return usagef("unknown command %q: to read a file, run hangdump analyze FILE", word)
	}
	if jobID.MatchString(word) {
		return usagef("unknown command %q: to read that job, run hangdump collect --job %s", word, word)
	}
	return usagef("unknown command %q", word)
}

// valueForms says how the values of each type of flag are written.
var valueForms = map[string]string{
	"duration": "a time with its unit, such as 250ms, 30s, 10m or 1h30m",
	"int":      "one whole number",
	"intSlice": "whole numbers with commas between them",
}

// explainFlag words the parser's errors, which quote Go's own functions.
func explainFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if form := valueForms[invalid.GetFlag().Value.Type()]; form != "" {
			return usagef("--%s takes %s, not %q", invalid.GetFlag().Name, form, invalid.GetValue())
		}
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		all := cmd.Root().Commands()
		hasIt := func(other *cobra.Command) bool {
			flag := other.Flags().Lookup(unknown.GetSpecifiedName())
			return flag != nil && !flag.Hidden && !other.Hidden
		}
		if i := slices.IndexFunc(all, hasIt); i >= 0 {
			return usagef("%v, which is an option of %s", err, all[i].CommandPath())
		}
	}
	return err
}
