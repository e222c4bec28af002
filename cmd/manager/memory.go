package main

import (
	"fmt"
	"os"
	"strconv"

	"windlass.dev/windlass/internal/kube/memory"
)

// fitMemory has the manager keep within $MEMORY_LIMIT, which the Deployment sets to its container's limit.
func fitMemory() error {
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
