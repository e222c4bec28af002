package runtree_test

import (
	"context"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

// fakeHistory returns one run on each page, whatever the limit.
type fakeHistory []*v1alpha1.WorkflowRun

func (h fakeHistory) ListRecords(_ context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error) {
	index, _ := strconv.Atoi(query.Continue)
	page := &v1alpha1.WorkflowRunList{Items: []v1alpha1.WorkflowRun{*h[index]}}
	if index+1 < len(h) {
		page.Continue = strconv.Itoa(index + 1)
	}
	return page, nil
}

func (h fakeHistory) GetRecord(_ context.Context, _, nameOrUID string) (*history.Record, error) {
	for _, run := range h {
		if run.Name == nameOrUID || string(run.UID) == nameOrUID {
			return &history.Record{Run: run}, nil
		}
	}
	return nil, nil
}

func TestFindSnapshotPrefersTheClusterToHistory(t *testing.T) {
	const finished = `{status: {phase: Succeeded}}`
	objects := runtreetest.New(t)
	records := fakeHistory{objects.Run("stored", finished), runtreetest.New(t).Run("deleted", finished)}

	for name, test := range map[string]struct {
		wantName        string
		wantFromHistory bool
	}{
		"stored":                          {wantName: "stored"},
		"stored-uid":                      {wantName: "stored"},
		"workflowrun.windlass.dev/stored": {wantName: "stored"},
		runtree.Latest:                    {wantName: "stored"},
		"deleted":                         {wantName: "deleted", wantFromHistory: true},
	} {
		g := NewWithT(t)
		snapshot, err := runtree.FindSnapshot(t.Context(), objects.Client(), records, runtreetest.Namespace, name)
		g.Expect(err).NotTo(HaveOccurred(), name)
		g.Expect(snapshot.Run.Name).To(Equal(test.wantName), name)
		g.Expect(snapshot.FromHistory).To(Equal(test.wantFromHistory), name)
	}

	_, err := runtree.FindSnapshot(t.Context(), objects.Client(), records, runtreetest.Namespace, "stroed")
	NewWithT(t).Expect(err).To(And(Satisfy(runtree.IsNotFound), MatchError(ContainSubstring(`did you mean "stored"`))))
}

func TestListRecordedRunsReadsAsManyPagesAsItNeeds(t *testing.T) {
	var records fakeHistory
	for range 8 {
		records = append(records, &v1alpha1.WorkflowRun{})
	}
	for name, test := range map[string]struct {
		limit, wantCount int
		wantToken        string
	}{
		"no limit":                {limit: 0, wantCount: 8},
		"a limit that is reached": {limit: 2, wantCount: 2, wantToken: "2"},
		"too many short pages":    {limit: 100, wantCount: 5, wantToken: "5"},
	} {
		g := NewWithT(t)
		runs, token, err := runtree.ListRecordedRuns(t.Context(), records, history.Query{Limit: test.limit})
		g.Expect(err).NotTo(HaveOccurred(), name)
		g.Expect(runs).To(HaveLen(test.wantCount), name)
		g.Expect(token).To(Equal(test.wantToken), name)
	}
}
