// Package discover finds the processes of one node that are ranks, and tells
// them from their launchers, wrappers and helper children.
package discover
