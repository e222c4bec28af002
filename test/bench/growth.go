package main

import (
	"bufio"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// growth is how many times larger the second of two measurements is.
const growth = 10

// grown measures some work, and then once a larger one, with the size of the largest object that it writes.
func (b *bench) grown(ctx context.Context, name string, w work) (small, large sample, largest int64, err error) {
	if err := b.restartManager(ctx); err != nil {
		return small, large, 0, err
	}
	var size atomic.Int64
	watched := func(ctx context.Context, namespace string, w work) (time.Duration, error) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		for _, resource := range []string{"workflowruns", "stages"} {
			if err := b.watchSize(ctx, namespace, resource, &size); err != nil {
				return 0, err
			}
		}
		return b.windlass(ctx, namespace, w)
	}
	small, known := b.timed[w]
	if !known {
		samples := make([]sample, b.rounds)
		for i := range samples {
			if samples[i], err = b.measure(ctx, name, b.windlass, w); err != nil {
				return small, large, 0, err
			}
		}
		small = median(samples)
	}
	w.steps *= growth
	large, err = b.measure(ctx, name, watched, w)
	return small, large, size.Load(), err
}

// watchSize raises largest to the length of each version of each object. A watch sends one a line.
func (b *bench) watchSize(ctx context.Context, namespace, resource string, largest *atomic.Int64) error {
	stream, err := b.api.Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Namespace(namespace).Resource(resource).
		Param("watch", "true").Param("timeoutSeconds", "86400").Stream(ctx)
	if err != nil {
		return err
	}
	go func() {
		defer stream.Close()
		lines := bufio.NewScanner(stream)
		for lines.Buffer(nil, 4<<20); lines.Scan(); {
			for size, known := int64(len(lines.Bytes())), largest.Load(); size > known && !largest.CompareAndSwap(known, size); {
				known = largest.Load()
			}
		}
	}()
	return nil
}

func (b *bench) loopGrowth(ctx context.Context, items int) (string, error) {
	small, large, largest, err := b.grown(ctx, "loop-growth", work{instantNode, loop, items})
	if err != nil {
		return "", err
	}
	peak, err := b.manager.peak()
	return fmt.Sprintf("a loop of %d takes %.0f s, which is %.2f times as long an item as one of %d (target 1.2), and %.2f times until tidy; the manager takes %s (target 300), and the largest object %d KiB (target 256)",
		items*growth, large.took.Seconds(), ratio(large.took, small.took)/growth, items, ratio(large.tidy, small.tidy)/growth, peak, largest>>10), err
}

func (b *bench) graphGrowth(ctx context.Context, stages int) (string, error) {
	small, large, _, err := b.grown(ctx, "graph-growth", work{instantNode, graph, stages})
	if err != nil {
		return "", err
	}
	admitted, err := b.admission(ctx, work{instantNode, graph, stages * growth})
	return fmt.Sprintf("a graph of %d stages writes %.1f KiB a stage, %.2f times as much as one of %d (target 1.5), and takes %.2f times as long a stage; it is admitted in %.2f s (target 1)",
		stages*growth, large.etcdBytes/1024/float64(stages*growth), large.etcdBytes/small.etcdBytes/growth, stages, ratio(large.took, small.took)/growth, admitted.Seconds()), err
}

// admission times the whole of a dry-run create. Each round's workflow is new to the compiler's cache.
func (b *bench) admission(ctx context.Context, w work) (time.Duration, error) {
	workflow, err := b.workflow(w)
	samples := make([]sample, b.rounds)
	for i := 0; i < len(samples) && err == nil; i++ {
		run := newRun("default", workflow)
		run.Spec.Workflow.Timeout = v1alpha1.Duration(fmt.Sprintf("%dh", i+1))
		start := time.Now()
		err = b.Create(ctx, run, client.DryRunAll)
		samples[i].took = time.Since(start)
	}
	return median(samples).took, err
}
