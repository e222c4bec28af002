package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var oneStep = work{instantNode, runs, 1}

// checks are the measurements that compare Windlass with itself.
var checks = []struct {
	name string
	run  func(*bench, context.Context) (string, error)
}{
	{"fairness", func(b *bench, ctx context.Context) (string, error) { return b.fairness(ctx, 20_000) }},
	{"pending", func(b *bench, ctx context.Context) (string, error) {
		pods, err := b.pending(ctx, 10_000)
		return fmt.Sprintf("a loop of 10,000 whose pods are never scheduled makes %d of them", pods), err
	}},
	{"graph-growth", func(b *bench, ctx context.Context) (string, error) { return b.graphGrowth(ctx, 200) }},
	{"strangers", func(b *bench, ctx context.Context) (string, error) { return b.strangers(ctx, 20_000) }},
	{"loop-growth", func(b *bench, ctx context.Context) (string, error) { return b.loopGrowth(ctx, 10_000) }},
}

// fairness times one-step runs: alone, and then in another namespace for as long as a loop takes.
func (b *bench) fairness(ctx context.Context, items int) (finding string, err error) {
	const idleProbes = 21
	if err := b.restartManager(ctx); err != nil {
		return "", err
	}
	err = b.inNamespace(ctx, func(namespace string) error {
		idle, err := b.probe(ctx, namespace, func(made int) bool { return made == idleProbes })
		if err != nil {
			return err
		}
		return b.inNamespace(ctx, func(other string) error {
			var (
				group errgroup.Group
				ended atomic.Bool
			)
			group.Go(func() error {
				defer ended.Store(true)
				_, err := b.windlass(ctx, other, work{instantNode, loop, items})
				return err
			})
			busy, err := b.probe(ctx, namespace, func(made int) bool { return made > 0 && ended.Load() })
			if err = errors.Join(err, group.Wait()); err != nil {
				return err
			}
			alone, during := median(idle).took, median(busy).took
			finding = fmt.Sprintf("a one-step run takes %.0f ms alone, and %.0f ms during a loop of %d: %.1f times as long (target 5); the slowest of %d took %.0f ms",
				milliseconds(alone), milliseconds(during), items, ratio(during, alone), len(busy), milliseconds(busy[len(busy)-1].took))
			return nil
		})
	})
	return finding, err
}

func (b *bench) probe(ctx context.Context, namespace string, enough func(made int) bool) (samples []sample, err error) {
	for time.Sleep(lull); !enough(len(samples)); time.Sleep(lull) {
		took, err := b.windlass(ctx, namespace, oneStep)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample{took: took})
	}
	return samples, nil
}

// pending counts the pods that a loop makes while none of them is scheduled.
func (b *bench) pending(ctx context.Context, items int) (count int, err error) {
	workflow, err := b.workflow(work{noNode, loop, items})
	if err == nil {
		err = b.restartManager(ctx)
	}
	if err != nil {
		return 0, err
	}
	err = b.inNamespace(ctx, func(namespace string) error {
		if err := b.Create(ctx, newRun(namespace, workflow)); err != nil {
			return err
		}
		if _, err := quiet(ctx); err != nil {
			return err
		}
		var pods corev1.PodList
		err := b.List(ctx, &pods, client.InNamespace(namespace))
		count = len(pods.Items)
		return err
	})
	return count, err
}

// strangers compares the memory of a manager that starts in an empty cluster, and among pods that are not its own.
func (b *bench) strangers(ctx context.Context, count int) (finding string, err error) {
	peak := func() (mebibytes, error) {
		if err := b.restartManager(ctx); err != nil {
			return 0, err
		}
		return b.manager.peak()
	}
	alone, err := peak()
	if err != nil {
		return "", err
	}
	err = b.inNamespace(ctx, func(namespace string) error {
		if err := each(ctx, count, func(index int) error { return b.createPod(ctx, namespace, noNode, index) }); err != nil {
			return err
		}
		among, err := peak()
		finding = fmt.Sprintf("the manager takes %s in an empty cluster, and %s among %d unrelated pods", alone, among, count)
		return err
	})
	return finding, err
}
