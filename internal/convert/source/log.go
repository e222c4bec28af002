package source

import (
	"cmp"
	"fmt"
	"slices"
)

// Finding is a warning or an error that the converter reports to the user.
type Finding struct {
	Position Position
	Message  string
	// Fatal is true if the object cannot be converted. Otherwise it is converted, but behaves differently.
	Fatal bool
}

// String formats the finding as FILE:LINE:COLUMN: MESSAGE.
func (f Finding) String() string { return f.Position.String() + ": " + f.Message }

// Log gathers findings.
type Log struct{ findings []Finding }

// Warnf adds a warning. It does nothing if the node is nil, so callers need not test whether a field is present.
func (l *Log) Warnf(at *Node, format string, args ...any) {
	if at != nil {
		l.findings = append(l.findings, Finding{Position: at.Position, Message: fmt.Sprintf(format, args...)})
	}
}

// WarnOnce adds a warning, unless the log already has the same message for any position.
func (l *Log) WarnOnce(at *Node, message string) {
	if !slices.ContainsFunc(l.findings, func(earlier Finding) bool { return earlier.Message == message }) {
		l.Warnf(at, "%s", message)
	}
}

// Errorf adds a fatal finding. Like Warnf, it does nothing if the node is nil.
func (l *Log) Errorf(at *Node, format string, args ...any) {
	if at != nil {
		message := fmt.Sprintf(format, args...)
		l.findings = append(l.findings, Finding{Position: at.Position, Message: message, Fatal: true})
	}
}

// Failed reports whether the log has a fatal finding.
func (l *Log) Failed() bool {
	return slices.ContainsFunc(l.findings, func(finding Finding) bool { return finding.Fatal })
}

// Findings returns the findings without duplicates, sorted by position.
func (l *Log) Findings() []Finding {
	return slices.Compact(slices.SortedFunc(slices.Values(l.findings), func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.Position.File, b.Position.File),
			cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column),
			cmp.Compare(a.Message, b.Message),
		)
	}))
}

// Add appends the findings of another log.
func (l *Log) Add(other *Log) { l.findings = append(l.findings, other.findings...) }
