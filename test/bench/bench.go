package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/internal/manager"
)

type settings struct {
	rounds        int
	jobs, verbose bool
	// oneManager saves the time of its restarts, at the price of a peak memory that means little.
	oneManager bool
}

// bench is the cluster, with the stand-ins running.
type bench struct {
	settings
	client.WithWatch
	api    rest.Interface
	server *server
	stop   func()
	// manager is the one that was started last.
	manager process
	// used holds the namespaces that have been made.
	used []*corev1.Namespace
	// timed keeps Windlass's medians, for the checks.
	timed map[work]sample
}

func newBench(ctx context.Context, s settings) (*bench, error) {
	logf.SetLogger(logr.Discard())
	cluster, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	b := &bench{settings: s, timed: map[work]sample{}, api: kubernetes.NewForConfigOrDie(cluster).RESTClient()}
	if b.WithWatch, err = client.NewWithWatch(cluster, client.Options{Scheme: manager.Scheme()}); err != nil {
		return nil, err
	}
	ctx, b.stop = context.WithCancel(ctx)
	if b.server, err = serve(ctx); err != nil {
		return nil, err
	}
	return b, b.standIn(ctx)
}

// contender does some work in a namespace, and returns how long it took from its first request.
type contender func(ctx context.Context, namespace string, w work) (time.Duration, error)

// sample is one timing, with what the work cost until the cluster was quiet again.
type sample struct {
	// took is the time until the work had ended, and tidy that until all had been cleared up after it.
	took, tidy time.Duration
	usage
}

// measure times a contender in a namespace of its own, and leaves the cluster as it was.
func (b *bench) measure(ctx context.Context, name string, do contender, w work) (s sample, err error) {
	err = b.inNamespace(ctx, func(namespace string) error {
		if w.venue == agent {
			if _, err := b.windlass(ctx, namespace, work{agent, chain, 1}); err != nil {
				return fmt.Errorf("starting the agent: %w", err)
			}
		}
		before, err := b.rested(ctx)
		if err != nil {
			return err
		}
		if s.took, err = do(ctx, namespace, w); err != nil {
			return err
		}
		ended := time.Now()
		last, err := quiet(ctx)
		if err != nil {
			return err
		}
		after, err := b.usage(ctx)
		s.tidy, s.usage = s.took+last.Sub(ended), after.since(before)
		return err
	})
	log.Printf("%s, %d steps: %.2f s, tidy at %.2f s, %.2f writes a step", name, w.steps, s.took.Seconds(), s.tidy.Seconds(), s.writes()/float64(w.steps))
	if b.verbose {
		log.Printf("manager %.2f s, %.1f KiB a step, %v", s.cpu.Seconds(), s.etcdBytes/1024/float64(w.steps), s.requests)
	}
	return s, err
}

// rested returns the usage of a cluster that has nothing left to do, not even for that question.
func (b *bench) rested(ctx context.Context) (usage, error) {
	if _, err := quiet(ctx); err != nil {
		return usage{}, err
	}
	defer time.Sleep(lull / 2)
	return b.usage(ctx)
}

func median(samples []sample) sample {
	if samples == nil {
		return sample{}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.took, b.took) })
	return samples[len(samples)/2]
}

// compare has the contenders take turns, so that a drift in the machine's speed touches all alike.
func (b *bench) compare(ctx context.Context, s shape) (r row, err error) {
	if err := b.restartManager(ctx); err != nil {
		return r, err
	}
	var bare, jobs, ours []sample
	entries := []struct {
		name    string
		do      contender
		work    work
		into    *[]sample
		entered bool
	}{
		{"baseline", b.baseline, s.bare(), &bare, true},
		{"Windlass", b.windlass, s.work, &ours, true},
		{"Job", b.job, s.work, &jobs, b.jobs && s.fitsJob()},
	}
	for range b.rounds {
		for _, entry := range entries {
			if !entry.entered {
				continue
			}
			taken, err := b.measure(ctx, s.name+": "+entry.name, entry.do, entry.work)
			if err != nil {
				return r, fmt.Errorf("%s: %w", entry.name, err)
			}
			*entry.into = append(*entry.into, taken)
		}
	}
	r = row{shape: s, baseline: median(bare).took, job: median(jobs).took, ours: median(ours)}
	b.timed[s.work] = r.ours
	r.peak, err = b.manager.peak()
	return r, err
}
