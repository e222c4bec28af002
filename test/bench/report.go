package main

import (
	"fmt"
	"time"
)

const tableHead = `| Shape | Baseline | Job | Windlass | Target | Until tidy | Writes a step | etcd KiB a step | Manager CPU a step | Manager peak |
|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|
`

// row is the medians of one shape.
type row struct {
	shape
	baseline, job time.Duration
	ours          sample
	peak          mebibytes
}

func (r row) String() string {
	job, steps := "", float64(r.steps)
	if r.job > 0 {
		job = fmt.Sprintf("%.2f", ratio(r.job, r.baseline))
	}
	return fmt.Sprintf("| %s | %.2f s | %s | **%.2f** | %g | %.2f | %.2f | %.1f | %.1f ms | %s |", r.title, r.baseline.Seconds(), job,
		ratio(r.ours.took, r.baseline), r.target, ratio(r.ours.tidy, r.baseline), r.ours.writes()/steps, r.ours.etcdBytes/1024/steps, milliseconds(r.ours.cpu)/steps, r.peak)
}

type mebibytes float64

func (m mebibytes) String() string { return fmt.Sprintf("%.0f MiB", float64(m)) }

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
