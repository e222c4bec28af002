package runlog

import (
	"context"
	"slices"
	"sync"

	"windlass.dev/windlass/internal/view/runtree"
)

// Quote gives the causes of an explanation the last lines of their logs. It calls open at most once.
func Quote(ctx context.Context, why *runtree.Explanation, count int, open func() (*Logs, error)) {
	open = sync.OnceValues(open)
	for i := range why.Causes {
		cause := &why.Causes[i]
		if !slices.Contains(cause.Next, runtree.ActionLogs) {
			continue
		}
		var tally Tally
		logs, err := open()
		if err == nil {
			cause.Log, err = logs.Last(ctx, cause.Node, count, &tally)
		}
		if err != nil {
			cause.LogProblem = err.Error()
		} else if tally.Gone > 0 {
			cause.LogProblem = tally.Lost
		}
		if len(cause.Log) < count {
			cause.Next = nil // there is no more to read
		}
	}
}
