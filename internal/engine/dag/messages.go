package dag

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// The message of cancelled work is one of these prefixes, followed by a cause that starts with "by" or "because".
// For example: "it was cancelled by failFast in run nightly, because stage test failed". The cause is passed down
// unchanged from a run to its Stages and their nested runs, so every level names the original one.
const (
	runCancelledPrefix   = "the run was cancelled"
	stageCancelledPrefix = "it was cancelled"
)

// CancelledState returns the state of a run that was cancelled. The cause may be empty.
func CancelledState(cause string) v1alpha1.State {
	return cancelledState(runCancelledPrefix, cause)
}

// CancelledByLoopFailFast is the state of an item that its loop's `failFast` has cancelled.
var CancelledByLoopFailFast = CancelledStageState("by failFast, because the loop was bound to fail")

// CancelledStageState returns the state of a Stage, or of a loop's item, that was cancelled. The cause may be empty.
func CancelledStageState(cause string) v1alpha1.State {
	return cancelledState(stageCancelledPrefix, cause)
}

func cancelledState(prefix, cause string) v1alpha1.State {
	return v1alpha1.State{
		Phase:   v1alpha1.PhaseCancelled,
		Reason:  v1alpha1.ReasonCancelled,
		Message: strings.TrimSpace(prefix + " " + cause),
	}
}

// RequestCause is the cause of a cancellation about which nothing is known but that someone has set `spec.cancel`.
func RequestCause(kind, name string, mode v1alpha1.CancelMode) string {
	return fmt.Sprintf("by a request that set spec.cancel to %s on %s %s", mode, kind, name)
}

// InterruptionCause returns the cause with which the stages of an interrupted run are cancelled.
func InterruptionCause(runName string, interruption v1alpha1.State) string {
	switch interruption.Reason {
	case v1alpha1.ReasonCancelled:
		return strings.TrimSpace(strings.TrimPrefix(interruption.Message, runCancelledPrefix))
	case v1alpha1.ReasonTimedOut:
		return "because run " + runName + strings.TrimPrefix(interruption.Message, "the run")
	case v1alpha1.ReasonStageFailed, v1alpha1.ReasonStageError:
		// The failed stage has the details, so they are not repeated in each cancelled one.
		failure, _, _ := strings.Cut(interruption.Message, ": ")
		return fmt.Sprintf("by failFast in run %s, because %s", runName, failure)
	}
	return fmt.Sprintf("because run %s cannot go on: %s", runName, interruption.Message)
}

// StopCause returns the cause with which a nested run is cancelled, given why its parent Stage is stopping it.
func StopCause(stageName string, stop v1alpha1.State) string {
	if cause, found := strings.CutPrefix(stop.Message, stageCancelledPrefix+" "); found {
		return cause
	}
	message := stop.Message
	if stop.Reason == v1alpha1.ReasonTimedOut {
		// The rest of the message only repeats what the nested run was waiting for.
		message, _, _ = strings.Cut(message, ", ")
	}
	return fmt.Sprintf("by its parent Stage %s: %s", stageName, message)
}

// failureMessage is the message of a run that ended because of one of its stages. For example:
//
//	stage deploy/migrate (and 2 more) failed: exit code 3
type failureMessage struct {
	// path names the stage at each level of nesting, outermost first. An item of a loop is written "name[index]".
	path []string
	// others counts the other stages and items that ended in the same way, at any of those levels.
	others int
	verb   string
	cause  string
}

var (
	// failurePattern matches what failureMessage.String returns.
	failurePattern = regexp.MustCompile(
		`(?s)^stage (\S+)(?: \(and (\d+) more\))? (failed|ended in error|did not finish): (.*)$`)
	// loopFailurePattern matches the message of a loop that has failed. See package loop.
	loopFailurePattern = regexp.MustCompile(`(?s)^(\d+) of \d+ items failed; item (\d+): (.*)$`)
	// repeatPattern matches a name that occurs several times in a row in a path, such as "again*20".
	repeatPattern = regexp.MustCompile(`^(.+)\*(\d{1,3})$`)
)

// mergeNested is for a stage that runs a nested run, and whose cause is therefore that run's own failureMessage. It
// merges the two, so that the message has one path and one cause however deep the nesting is.
func (m failureMessage) mergeNested() failureMessage {
	name, others, cause := m.path[0], m.others, m.cause
	if match := loopFailurePattern.FindStringSubmatch(cause); match != nil {
		failedItems, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
		name = fmt.Sprintf("%s[%s]", name, match[2])
		others += failedItems - 1
		cause = match[3]
	}

	match := failurePattern.FindStringSubmatch(cause)
	if match == nil || match[3] != m.verb {
		return m // The nested run ended for a reason of its own, such as a timeout.
	}
	nestedOthers, _ := strconv.Atoi(match[2]) // It is 0 if the message has no "(and N more)".
	return failureMessage{
		path:   prependToPath(name, strings.Split(match[1], "/")),
		others: others + nestedOthers,
		verb:   m.verb,
		cause:  match[4],
	}
}

// prependToPath adds an outer stage to a path. A template that uses itself gives "again*3", not "again/again/again".
func prependToPath(name string, path []string) []string {
	first, repeats := path[0], 1
	if match := repeatPattern.FindStringSubmatch(first); match != nil {
		first = match[1]
		repeats, _ = strconv.Atoi(match[2]) // The pattern matches only digits.
	}
	if first != name {
		return append([]string{name}, path...)
	}
	return append([]string{fmt.Sprintf("%s*%d", name, repeats+1)}, path[1:]...)
}

func (m failureMessage) String() string {
	subject := "stage " + strings.Join(m.path, "/")
	if m.others > 0 {
		subject += fmt.Sprintf(" (and %d more)", m.others)
	}
	return fmt.Sprintf("%s %s: %s", subject, m.verb, m.cause)
}
