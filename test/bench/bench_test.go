//go:build e2e

package main

import (
	"strings"
	"testing"
)

// budgets holds the size at which each shape is tried, and the most writes that one of its steps may take.
// They leave room for the statuses that a slow machine adds, but not for one more write of every step.
var budgets = map[string]struct {
	steps  int
	writes float64
}{
	"real-chain": {2, 16}, "real-relay": {2, 18}, "real-fan": {2, 16},
	"instant-chain": {30, 6.5}, "instant-runs": {30, 11}, "instant-loop-1k": {100, 3.9}, "instant-loop-10k": {300, 4.9},
	"http-chain": {30, 10}, "http-loop": {300, 0.9},
}

func TestAtATinySize(t *testing.T) {
	ctx := t.Context()
	b, err := newBench(ctx, settings{rounds: 1, jobs: true, verbose: true})
	if err != nil {
		t.Fatal(err)
	}
	defer b.close()
	for _, s := range shapes {
		budget := budgets[s.name]
		s.steps = budget.steps
		row, err := b.compare(ctx, s)
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		if writes := row.ours.writes() / float64(s.steps); writes <= 0 || writes > budget.writes || row.ours.etcdBytes == 0 || row.peak == 0 {
			t.Errorf("%s: want at most %g writes a step, and got\n%s%s\n%v", s.name, budget.writes, tableHead, row, row.ours.requests)
		}
	}
	if pods, err := b.pending(ctx, 1000); err != nil || pods != 200 {
		t.Errorf("a loop whose pods are never scheduled has made %d of them, with %v", pods, err)
	}
	if finding, err := b.graphGrowth(ctx, 4); err != nil || !strings.HasPrefix(finding, "a graph of 40 stages") {
		t.Errorf("got %q, with %v", finding, err)
	}
}
