//go:build !linux

package logs

import (
	"context"

	"hangdump/collect/snapshot"
)

// Run finds nothing: no live job can be read here.
func (Search) Run(context.Context, func(*snapshot.Snapshot) error) error { return nil }
