//go:build e2e

package main

import (
	"strings"
	"testing"
)

// budgets holds the size at which each shape is tried, and the most writes that one of its steps may take.
// They leave room for the statuses that a slow machine adds.
var budgets = map[string]struct {
	steps  int
	writes float64
}{
	"real-chain": {2, 19}, "real-relay": {2, 22}, "real-fan": {2, 19},
	"instant-chain": {30, 6.5}, "instant-runs": {30, 14.5}, "instant-loop-1k": {100, 2.9}, "instant-loop-10k": {300, 3.9},
	"http-chain": {30, 10.5}, "http-loop": {300, 0.5},
}

func TestAtATinySize(t *testing.T) {
	ctx := t.Context()
	b, err := newBench(ctx, settings{rounds: 1, oneManager: true})
	if err != nil {
		t.Fatal(err)
	}
	defer b.close()
	for _, s := range shapes {
		budget := budgets[s.name]
		s.steps, b.jobs = budget.steps, s.form == runs
		row, err := b.compare(ctx, s)
		if err != nil {
			t.Fatalf("%s: %v", s.name, err)
		}
		t.Log(row)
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
