// Package probe runs the tests of whether ranks get anywhere, and of what could
// still release them. It counts and reads: it stops no thread and judges nothing.
package probe
