//go:build !linux

package agent

import (
	"context"
	"errors"

	"hangdump/collect/snapshot"
)

var errNotLinux = errors.New("live processes can be read only on Linux; collect on the cluster, then analyze the snapshot here")

// Diagnose has one finding: this is not Linux.
func Diagnose(context.Context) []Check {
	return []Check{{Name: "attach", Fatal: true, Detail: "live processes can be read only on Linux", Remedy: "collect on the cluster, then analyze the snapshot here"}}
}

// TryRanks finds none.
func TryRanks(context.Context, Request) []Check { return nil }

// Run fails: only Linux has what it takes.
func Run(context.Context, Request, func(*snapshot.Snapshot) error) error { return errNotLinux }
