package main

import (
	"fmt"
	"os"
	"strconv"

	"windlass.dev/windlass/internal/kube/memory"
)

// applyMemoryLimit derives the Go runtime's memory limit from $MEMORY_LIMIT, which the Deployment sets to the
// container's limit.
func applyMemoryLimit() error {
	text := os.Getenv("MEMORY_LIMIT")
	if text == "" {
		return nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit <= 0 {
		return fmt.Errorf("$MEMORY_LIMIT is %q: give the container's memory limit as a number of bytes", text)
	}
	memory.SetLimitForContainer(limit)
	return nil
}
