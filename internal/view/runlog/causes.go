package runlog

import (
	"context"
	"slices"
	"sync"

	"windlass.dev/windlass/internal/view/runtree"
)

// AddLogsToCauses gives the causes of an explanation the last lines of their logs. It calls open at most once.
func AddLogsToCauses(ctx context.Context, why *runtree.Explanation, count int, open func() (*Reader, error)) {
	open = sync.OnceValues(open)
	for i := range why.Causes {
		cause := &why.Causes[i]
		if !slices.Contains(cause.Next, runtree.ActionLogs) {
			continue
		}
		var tally Summary
		logs, err := open()
		if err == nil {
			cause.Log, err = logs.LastLines(ctx, cause.Node, count, &tally)
		}
		if err != nil {
			cause.LogProblem = err.Error()
		} else if tally.Missing > 0 {
			cause.LogProblem = tally.MissingReason
		}
		if len(cause.Log) < count {
			cause.Next = nil // there is no more to read
		}
	}
}
