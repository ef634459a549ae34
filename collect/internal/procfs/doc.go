// Package procfs reads what Linux shows of a process without stopping it: /proc,
// its memory and its sockets. Any of these reads can block for good on a dead
// mount, so callers make them through the package bounded.
package procfs
