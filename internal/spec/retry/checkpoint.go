package retry

import (
	"fmt"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

const minCheckpointInterval = time.Second

// RenderCheckpointInterval renders `checkpoint.every`. It returns zero if the field is not set.
func RenderCheckpointInterval(every v1alpha1.Duration, vars expr.Vars) (time.Duration, error) {
	interval, err := vars.RenderDuration(every, 0)
	if err == nil && every != "" && interval < minCheckpointInterval {
		return 0, fmt.Errorf("%s is too short: use 1s or more", interval)
	}
	return interval, err
}
