//go:build !linux

package discover

import (
	"context"
	"errors"
)

// Count fails: only Linux has what it takes.
func Count(context.Context, Query) (Census, error) { return Census{}, errors.ErrUnsupported }
