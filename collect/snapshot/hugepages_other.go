//go:build !linux

package snapshot

func prepare[T any]([]T) {}
