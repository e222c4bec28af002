package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/view/runlog"
)

// maxGatewayOutage is how long the tails of one session, taken together, wait for a gateway that is down.
const maxGatewayOutage = 30 * time.Second

var errReadingArchive = errors.New("reading the archived log")

// finishFromArchive prints the rest of the log from the archive, and reports whether the archive has the log.
func (t *logTail) finishFromArchive(ctx context.Context) (isArchived bool, err error) {
	if t.archiveScope == nil || t.group.openArchive == nil {
		return false, nil
	}
	if err := t.group.finalReads.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer t.group.finalReads.Release(1)

	var lines []string
	// Polling ends early only if ctx does. Either way, err is the result of the last try.
	_ = wait.PollUntilContextCancel(ctx, reconnectDelay, true, func(ctx context.Context) (bool, error) {
		lines, isArchived, err = t.readArchivedLines(ctx)
		if !gatewayclient.IsUnavailable(err) {
			return true, nil
		}
		outage := t.group.recordGatewayFailure()
		return outage > maxGatewayOutage, nil
	})
	if err != nil {
		return false, fmt.Errorf("%w: %w", errReadingArchive, err)
	}
	t.group.gatewayDownSince.Store(nil)
	for _, line := range unprintedLines(lines, t.lineCount, t.lastLine) {
		t.emit(line)
	}
	return isArchived, nil
}

func (t *logTail) readArchivedLines(ctx context.Context) (lines []string, isArchived bool, err error) {
	log, err := t.group.openArchive(ctx, t.pod.Namespace, *t.archiveScope, t.pod.Name, t.container)
	if err != nil || log == nil {
		return nil, false, err
	}
	defer log.Close()
	if err := runlog.ForEachLine(log, func(line string) { lines = append(lines, line) }); err != nil {
		// A download that breaks off is worth another try.
		return nil, false, &gatewayclient.UnavailableError{Cause: err}
	}
	return lines, true, nil
}

// recordGatewayFailure notes that the gateway is down, and returns how long it has been.
func (g *tailGroup) recordGatewayFailure() time.Duration {
	now := time.Now()
	g.gatewayDownSince.CompareAndSwap(nil, &now)
	if since := g.gatewayDownSince.Load(); since != nil {
		return now.Sub(*since)
	}
	return 0 // Another tail has just reached the gateway.
}

// unprintedLines returns the archived lines that follow those already printed. It is given how many were printed, and
// the last of them. The count alone is not enough: the archive replaces the middle of a long log by a marker, and the
// node may have dropped the log's start.
func unprintedLines(archived []string, printedCount int, lastPrinted string) []string {
	if printedCount == 0 {
		return archived
	}
	gap := slices.IndexFunc(archived, func(line string) bool { return strings.HasPrefix(line, protocol.LogGapPrefix) })
	hasGap := gap >= 0
	countIsUsable := printedCount <= len(archived) && (!hasGap || printedCount <= gap)
	if countIsUsable && archived[printedCount-1] == lastPrinted {
		return archived[printedCount:]
	}
	// Search from the end for the last line printed.
	for i := len(archived) - 1; i > gap; i-- {
		if archived[i] == lastPrinted && (hasGap || i >= printedCount) {
			return archived[i+1:]
		}
	}
	if hasGap {
		// The last line printed is among those that the archive has left out.
		return archived[gap:]
	}
	// The archive has fewer lines than were printed.
	return nil
}
