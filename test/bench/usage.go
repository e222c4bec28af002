package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	etcdMetricsURL = "http://127.0.0.1:2379/metrics"
	// quietPeriod is how long almost nothing must be written to etcd for the cluster to count as quiet.
	quietPeriod = time.Second
)

// countedResources lists the resources whose requests count as a cost of the work. It leaves out pods/status and
// pods/binding, because the node and the scheduler write those.
var countedResources = []string{
	"pods", "events", "jobs", "jobs/status", "controllerrevisions",
	"workflowruns", "workflowruns/status", "stages", "stages/status", "tasksets", "tasksets/status",
}

// usage is a reading of the cluster's counters, or the difference between two readings.
type usage struct {
	// requests counts API requests by verb and resource, as in "POST pods". It includes those that were refused.
	requests map[string]float64
	// etcdBytes is the size of everything that any client has written to etcd.
	etcdBytes  float64
	managerCPU time.Duration
}

// writes returns the number of requests that are not reads.
func (u usage) writes() (total float64) {
	for request, count := range u.requests {
		verb, _, _ := strings.Cut(request, " ")
		if verb != "GET" && verb != "LIST" {
			total += count
		}
	}
	return total
}

// minus returns what has been used since an earlier reading.
func (u usage) minus(earlier usage) usage {
	difference := usage{
		requests:   map[string]float64{},
		etcdBytes:  u.etcdBytes - earlier.etcdBytes,
		managerCPU: u.managerCPU - earlier.managerCPU,
	}
	for request, count := range u.requests {
		difference.requests[request] = count - earlier.requests[request]
	}
	maps.DeleteFunc(difference.requests, func(_ string, count float64) bool { return count == 0 })
	return difference
}

// waitUntilQuiet waits until almost nothing has been written to etcd for quietPeriod, and returns when that began.
func waitUntilQuiet(ctx context.Context) (time.Time, error) {
	// Leases are renewed all the time, so even an idle cluster makes a few writes.
	const toleratedWrites = 2
	quietSince := time.Now()
	quietRevision := -1.0
	for time.Since(quietSince) < quietPeriod {
		revision, err := readEtcdGauge(ctx, "etcd_debugging_mvcc_current_revision")
		if err != nil {
			return quietSince, err
		}
		if revision > quietRevision+toleratedWrites {
			quietSince = time.Now()
			quietRevision = revision
		}
		time.Sleep(quietPeriod / 10)
	}
	return quietSince, nil
}

func (b *bench) readUsage(ctx context.Context) (usage, error) {
	requests, err := b.readRequestCounts(ctx)
	if err != nil {
		return usage{}, err
	}
	etcdBytes, err := readEtcdGauge(ctx, "etcd_debugging_mvcc_total_put_size_in_bytes")
	if err != nil {
		return usage{}, err
	}
	managerCPU, err := b.manager.cpuTime()
	return usage{requests: requests, etcdBytes: etcdBytes, managerCPU: managerCPU}, err
}

// readRequestCounts returns the API server's count of requests to the countedResources, other than watches.
func (b *bench) readRequestCounts(ctx context.Context) (map[string]float64, error) {
	text, err := b.restClient.Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	allSeries, err := parseMetric(bytes.NewReader(text), "apiserver_request_total")
	if err != nil {
		return nil, err
	}
	counts := map[string]float64{}
	for _, series := range allSeries {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		resource := path.Join(labels["resource"], labels["subresource"])
		if slices.Contains(countedResources, resource) && labels["verb"] != "WATCH" {
			counts[labels["verb"]+" "+resource] += series.GetCounter().GetValue()
		}
	}
	return counts, nil
}

func readEtcdGauge(ctx context.Context, name string) (float64, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, etcdMetricsURL, nil) // the URL is a valid constant
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, fmt.Errorf("reading etcd's metrics: %w", err)
	}
	defer response.Body.Close()
	series, err := parseMetric(response.Body, name)
	if err != nil {
		return 0, err
	}
	return series[0].GetGauge().GetValue(), nil
}

// parseMetric returns the series of one metric from a page in Prometheus's text format.
func parseMetric(text io.Reader, name string) ([]*dto.Metric, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, fmt.Errorf("parsing metrics: %w", err)
	}
	if families[name] == nil {
		return nil, fmt.Errorf("there is no metric %s", name)
	}
	return families[name].GetMetric(), nil
}
