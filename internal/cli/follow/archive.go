package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/view/runlog"
)

// archivePatience is how long a gateway that is down is waited for, by all the tails of a subject together.
const archivePatience = 30 * time.Second

// readArchive writes the rest of the log from the archive, and reports whether that has it.
func (t *tail) readArchive(ctx context.Context) (found bool, err error) {
	if t.shelf == nil || t.OpenArchive == nil {
		return false, nil
	}
	select {
	case t.reads <- struct{}{}:
		defer func() { <-t.reads }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	lines, found, err := t.archivedLines(ctx)
	for gatewayclient.IsUnavailable(err) && t.awaitGateway(ctx) {
		lines, found, err = t.archivedLines(ctx)
	}
	if err != nil {
		return false, fmt.Errorf("%w: %w", errArchive, err)
	}
	t.outageSince.Store(nil)
	for _, line := range unwritten(lines, t.total, t.last) {
		t.emit(line)
	}
	return found, nil
}

var errArchive = errors.New("reading the archived log")

func (t *tail) archivedLines(ctx context.Context) (lines []string, found bool, err error) {
	log, err := t.OpenArchive(ctx, t.pod.Namespace, *t.shelf, t.pod.Name, t.container)
	if err != nil || log == nil {
		return nil, false, err
	}
	defer log.Close()
	if err := runlog.ForEachLine(log, func(line string) { lines = append(lines, line) }); err != nil {
		return nil, false, &gatewayclient.UnavailableError{Cause: err}
	}
	return lines, true, nil
}

// awaitGateway pauses before another try, and reports whether there is to be one.
func (l *logs) awaitGateway(ctx context.Context) bool {
	now := time.Now()
	l.outageSince.CompareAndSwap(nil, &now)
	if since := l.outageSince.Load(); since != nil && now.Sub(*since) > archivePatience {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(resumePause):
		return true
	}
}

// unwritten returns the archived lines that follow those already written, given their number and the last of them.
// The numbers need not agree, since the archive leaves out the middle of a long log, and the node its start.
func unwritten(archived []string, written int, last string) []string {
	gap := slices.IndexFunc(archived, func(line string) bool { return strings.HasPrefix(line, protocol.LogGapPrefix) })
	beforeGap := gap < 0 || written <= gap
	if written == 0 || beforeGap && written <= len(archived) && archived[written-1] == last {
		return archived[written:]
	}
	for i := len(archived) - 1; i > gap; i-- {
		if archived[i] == last && (gap >= 0 || i >= written) {
			return archived[i+1:]
		}
	}
	if gap < 0 { // The archive has less than was written.
		return nil
	}
	return archived[gap:]
}
