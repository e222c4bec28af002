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
	etcdMetrics = "http://127.0.0.1:2379/metrics"
	// lull is how long nothing must be written for the cluster to count as quiet.
	lull = time.Second
)

// counted lists the resources whose requests are the work's. A pod's status and binding are its node's.
var counted = []string{"pods", "events", "jobs", "jobs/status", "controllerrevisions",
	"workflowruns", "workflowruns/status", "stages", "stages/status", "tasksets", "tasksets/status"}

// usage is what the cluster has spent.
type usage struct {
	// requests counts by verb and resource, as in "POST pods". Refused ones count too.
	requests map[string]float64
	// etcdBytes is all that was put into etcd, by whomever.
	etcdBytes float64
	// cpu is the manager's.
	cpu time.Duration
}

func (u usage) writes() (count float64) {
	for request, times := range u.requests {
		if verb, _, _ := strings.Cut(request, " "); verb != "GET" && verb != "LIST" {
			count += times
		}
	}
	return count
}

func (u usage) since(before usage) usage {
	spent := usage{requests: map[string]float64{}, etcdBytes: u.etcdBytes - before.etcdBytes, cpu: u.cpu - before.cpu}
	for request, times := range u.requests {
		spent.requests[request] = times - before.requests[request]
	}
	maps.DeleteFunc(spent.requests, func(_ string, times float64) bool { return times == 0 })
	return spent
}

// quiet waits until next to nothing is written, and returns when that began. Leases are renewed all the time.
func quiet(ctx context.Context) (time.Time, error) {
	const leases = 2
	since, known := time.Now(), -1.0
	for ; time.Since(since) < lull; time.Sleep(lull / 10) {
		revision, err := etcdGauge(ctx, "etcd_debugging_mvcc_current_revision")
		if err != nil {
			return since, err
		}
		if revision > known+leases {
			since, known = time.Now(), revision
		}
	}
	return since, nil
}

func (b *bench) usage(ctx context.Context) (u usage, err error) {
	text, err := b.api.Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return u, err
	}
	requests, err := metric(bytes.NewReader(text), "apiserver_request_total")
	if err != nil {
		return u, err
	}
	u.requests = map[string]float64{}
	for _, series := range requests {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if resource := path.Join(labels["resource"], labels["subresource"]); slices.Contains(counted, resource) && labels["verb"] != "WATCH" {
			u.requests[labels["verb"]+" "+resource] += series.GetCounter().GetValue()
		}
	}
	if u.etcdBytes, err = etcdGauge(ctx, "etcd_debugging_mvcc_total_put_size_in_bytes"); err != nil {
		return u, err
	}
	u.cpu, err = b.manager.cpu()
	return u, err
}

func etcdGauge(ctx context.Context, name string) (float64, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, etcdMetrics, nil) // the address is a constant
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	series, err := metric(response.Body, name)
	if err != nil {
		return 0, err
	}
	return series[0].GetGauge().GetValue(), nil
}

func metric(text io.Reader, name string) ([]*dto.Metric, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err == nil && families[name] == nil {
		err = fmt.Errorf("there is no metric %s", name)
	}
	return families[name].GetMetric(), err
}
