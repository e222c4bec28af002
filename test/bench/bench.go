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
	// rounds is how often each measurement is repeated. The median is reported.
	rounds   int
	timeJobs bool
	verbose  bool
	// reuseManager restarts the manager only once. That saves time, but the peak memory then covers all shapes so far.
	reuseManager bool
}

// bench is a client of the test cluster, together with the instant node and the server for the HTTP steps.
type bench struct {
	settings
	client.WithWatch
	restClient rest.Interface
	callServer *callServer
	// stopFakes stops the instant node and the call server.
	stopFakes func()
	// manager is the manager's current process.
	manager managerProcess
	// namespaces lists the namespaces that close must delete.
	namespaces []*corev1.Namespace
	// medians keeps Windlass's result for each shape, so that a check need not measure the same work again.
	medians map[work]sample
}

func newBench(ctx context.Context, s settings) (*bench, error) {
	logf.SetLogger(logr.Discard())
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	b := &bench{
		settings:   s,
		restClient: kubernetes.NewForConfigOrDie(restConfig).RESTClient(),
		medians:    map[work]sample{},
	}
	b.WithWatch, err = client.NewWithWatch(restConfig, client.Options{Scheme: manager.Scheme()})
	if err != nil {
		return nil, fmt.Errorf("creating the client: %w", err)
	}
	ctx, b.stopFakes = context.WithCancel(ctx)
	b.callServer, err = startCallServer(ctx)
	if err != nil {
		return nil, err
	}
	return b, b.startInstantNode(ctx)
}

// implementation does some work in a namespace, and returns the time from its first request until the work had ended.
type implementation func(ctx context.Context, namespace string, w work) (time.Duration, error)

// sample is the result of one measurement.
type sample struct {
	// duration is the time until the work had ended.
	duration time.Duration
	// untilQuiet also includes the cleanup that follows, such as removing finalizers. The table calls it "Until clean".
	untilQuiet time.Duration
	// profile says which programs used the processors until the work had ended.
	profile string
	// usage is what the work cost, including that cleanup.
	usage
}

// measure runs an implementation once, in a namespace of its own that it empties afterwards, and logs the result.
func (b *bench) measure(ctx context.Context, name string, run implementation, w work) (sample, error) {
	var result sample
	err := b.inNewNamespace(ctx, func(namespace string) error {
		var err error
		result, err = b.takeSample(ctx, namespace, run, w)
		return err
	})
	steps := float64(w.steps)
	log.Printf("%s, %d steps: %.2f s, clean at %.2f s, %.2f writes a step",
		name, w.steps, result.duration.Seconds(), result.untilQuiet.Seconds(), result.writes()/steps)
	if b.verbose {
		log.Printf("processor time until the end: %s", result.profile)
		log.Printf("manager %.2f s, %.1f KiB a step, %v",
			result.managerCPU.Seconds(), result.etcdBytes/1024/steps, result.requests)
	}
	return result, err
}

func (b *bench) takeSample(ctx context.Context, namespace string, run implementation, w work) (sample, error) {
	if w.backend == httpAgent {
		// A namespace's first call starts its agent, which should not be part of the measurement.
		if _, err := b.runWithWindlass(ctx, namespace, work{httpAgent, chain, 1}); err != nil {
			return sample{}, fmt.Errorf("starting the agent: %w", err)
		}
	}
	before, err := b.readUsageWhenQuiet(ctx)
	if err != nil {
		return sample{}, err
	}
	timesBefore, err := readProcessorTimes()
	if err != nil {
		return sample{}, err
	}
	duration, err := run(ctx, namespace, w)
	result := sample{duration: duration}
	if err != nil {
		return result, err
	}
	endedAt := time.Now()
	timesAfter, err := readProcessorTimes()
	if err != nil {
		return result, err
	}
	result.profile = timesAfter.describeSince(timesBefore)
	quietSince, err := waitUntilQuiet(ctx)
	if err != nil {
		return result, err
	}
	after, err := b.readUsage(ctx)
	result.untilQuiet = duration + quietSince.Sub(endedAt)
	result.usage = after.minus(before)
	return result, err
}

// readUsageWhenQuiet reads the usage once the cluster is quiet. It then pauses, because serving the metrics is itself
// work for the API server, which should not overlap with the measurement.
func (b *bench) readUsageWhenQuiet(ctx context.Context) (usage, error) {
	if _, err := waitUntilQuiet(ctx); err != nil {
		return usage{}, err
	}
	current, err := b.readUsage(ctx)
	time.Sleep(quietPeriod / 2)
	return current, err
}

// median sorts the samples by duration, and returns the middle one. It returns a zero sample if there are none.
func median(samples []sample) sample {
	if samples == nil {
		return sample{}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.duration, b.duration) })
	return samples[len(samples)/2]
}

// measureShape measures each implementation on a shape. They take turns, so that a change in the machine's speed
// affects them all alike.
func (b *bench) measureShape(ctx context.Context, s shape) (row, error) {
	if err := b.restartManager(ctx); err != nil {
		return row{}, err
	}
	type candidate struct {
		name    string
		run     implementation
		work    work
		samples []sample
	}
	baseline := &candidate{name: "baseline", run: b.runAsPlainPods, work: s.asPlainPods()}
	windlass := &candidate{name: "Windlass", run: b.runWithWindlass, work: s.work}
	job := &candidate{name: "Job", run: b.runAsJob, work: s.work}
	candidates := []*candidate{baseline, windlass}
	if b.timeJobs && s.canRunAsJob() {
		candidates = append(candidates, job)
	}
	for range b.rounds {
		for _, c := range candidates {
			result, err := b.measure(ctx, s.name+": "+c.name, c.run, c.work)
			if err != nil {
				return row{}, fmt.Errorf("%s: %w", c.name, err)
			}
			c.samples = append(c.samples, result)
		}
	}
	b.medians[s.work] = median(windlass.samples)
	peakMemory, err := b.manager.peakMemory()
	return row{
		shape:      s,
		baseline:   median(baseline.samples).duration * time.Duration(s.steps) / time.Duration(baseline.work.steps),
		job:        median(job.samples).duration,
		windlass:   b.medians[s.work],
		peakMemory: peakMemory,
	}, err
}
