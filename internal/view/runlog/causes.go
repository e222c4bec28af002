package runlog

import (
	"context"
	"slices"
	"sync"

	"windlass.dev/windlass/internal/view/runtree"
)

// AddLogsToCauses gives each cause that has a log its last lines. It calls newReader at most once, and only if there
// is such a cause.
func AddLogsToCauses(
	ctx context.Context, explanation *runtree.Explanation, lineCount int, newReader func() (*Reader, error),
) {
	newReader = sync.OnceValues(newReader)
	for i := range explanation.Causes {
		cause := &explanation.Causes[i]
		if !slices.Contains(cause.Next, runtree.ActionLogs) {
			continue
		}
		var summary Summary
		reader, err := newReader()
		if err == nil {
			cause.Log, err = reader.LastLines(ctx, cause.Node, lineCount, &summary)
		}
		if err != nil {
			cause.LogProblem = err.Error()
		} else if summary.Missing > 0 {
			cause.LogProblem = summary.MissingReason
		}
		if len(cause.Log) < lineCount {
			// The whole log is shown, so there is no point in suggesting `windlass logs`.
			cause.Next = nil
		}
	}
}
