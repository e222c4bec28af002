package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
)

// profiledPrograms are the programs whose processor time -v reports, by the first 15 bytes of their names.
var profiledPrograms = []string{
	"kube-apiserver", "etcd", "kube-controller", "windlass-manage", "windlass-gatewa", "windlass-agent", "bench",
}

// processorTimes maps each of the profiledPrograms to the seconds of processor time that it has used.
type processorTimes map[string]float64

func readProcessorTimes() (processorTimes, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	times := processorTimes{}
	for _, process := range processes {
		// The process may have ended since it was listed.
		if stat, err := process.Stat(); err == nil && slices.Contains(profiledPrograms, stat.Comm) {
			times[stat.Comm] += stat.CPUTime()
		}
	}
	return times, nil
}

// describeSince lists the time that each program has used since an earlier reading.
func (t processorTimes) describeSince(earlier processorTimes) string {
	var parts []string
	for _, program := range profiledPrograms {
		if used := t[program] - earlier[program]; used > 0 {
			parts = append(parts, fmt.Sprintf("%s %.2f s", program, used))
		}
	}
	return strings.Join(parts, ", ")
}
