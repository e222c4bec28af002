package source

import (
	"cmp"
	"fmt"
	"slices"
)

// Finding is something that the reader of a conversion must know.
type Finding struct {
	Position Position
	Message  string
	// Fatal is true for what cannot be converted, and false for what is, with a difference.
	Fatal bool
}

// String writes the finding after its place.
func (f Finding) String() string { return f.Position.String() + ": " + f.Message }

// Log gathers findings.
type Log struct{ findings []Finding }

// Warnf notes a difference. It does nothing for a node that is absent.
func (l *Log) Warnf(at *Node, format string, args ...any) {
	if at != nil {
		l.findings = append(l.findings, Finding{Position: at.Position, Message: fmt.Sprintf(format, args...)})
	}
}

// WarnOnce is Warnf for a difference that is not worth repeating at each place.
func (l *Log) WarnOnce(at *Node, message string) {
	if !slices.ContainsFunc(l.findings, func(earlier Finding) bool { return earlier.Message == message }) {
		l.Warnf(at, "%s", message)
	}
}

// Errorf notes what cannot be converted. It does nothing for a node that is absent.
func (l *Log) Errorf(at *Node, format string, args ...any) {
	if at != nil {
		l.findings = append(l.findings, Finding{Position: at.Position, Message: fmt.Sprintf(format, args...), Fatal: true})
	}
}

// Failed reports whether something cannot be converted.
func (l *Log) Failed() bool {
	return slices.ContainsFunc(l.findings, func(finding Finding) bool { return finding.Fatal })
}

// Findings returns each finding once, in the order of their places.
func (l *Log) Findings() []Finding {
	return slices.Compact(slices.SortedFunc(slices.Values(l.findings), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column), cmp.Compare(a.Message, b.Message))
	}))
}

// Add takes over the findings of another log.
func (l *Log) Add(other *Log) { l.findings = append(l.findings, other.findings...) }
