package history_test

import (
	"net/url"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestFilterMatches(t *testing.T) {
	runs := []*v1alpha1.WorkflowRun{
		kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: failed, labels: {team: red}},
			spec: {workflowRef: {name: nightly}},
			status: {phase: Failed, message: The disk is full, finishedAt: "2030-01-01T10:00:00Z"}}`),
		kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: asking},
			status: {phase: Running, reason: Approval}}`),
		kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: new}}`),
		kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: rerun}, spec: {rerun: {count: 1}},
			status: {phase: Failed, finishedAt: "2030-01-01T10:00:00Z"}}`),
	}
	inPhase := func(phase v1alpha1.Phase) history.Filter { return history.Filter{Phases: []v1alpha1.Phase{phase}} }
	for name, test := range map[string]struct {
		filter history.Filter
		want   []string
	}{
		"no filter":           {history.Filter{}, []string{"failed", "asking", "new", "rerun"}},
		"a workflow":          {history.Filter{Workflow: "nightly"}, []string{"failed"}},
		"a label":             {history.Filter{Labels: labels.Set{"team": "red"}.AsSelector()}, []string{"failed"}},
		"failed":              {inPhase(v1alpha1.PhaseFailed), []string{"failed"}},
		"waiting":             {inPhase(v1alpha1.PhaseWaiting), []string{"asking"}},
		"pending":             {inPhase(v1alpha1.PhasePending), []string{"new", "rerun"}},
		"finished by noon":    {history.Filter{FinishedBefore: kubetest.Now}, []string{"failed"}},
		"finished by nine":    {history.Filter{FinishedBefore: kubetest.Now.Add(-3 * time.Hour)}, nil},
		"words in any field":  {history.Filter{Search: "DISK night red"}, []string{"failed"}},
		"one word is missing": {history.Filter{Search: "disk blue"}, nil},
	} {
		var got []string
		for _, run := range runs {
			if test.filter.Matches(history.Summary(run)) {
				got = append(got, run.Name)
			}
		}
		NewWithT(t).Expect(got).To(Equal(test.want), name)
	}
}

func TestAQuerySurvivesTheURL(t *testing.T) {
	g := NewWithT(t)
	selector, err := labels.Parse("team=red")
	g.Expect(err).NotTo(HaveOccurred())
	query := history.Query{Limit: 7, Continue: "token", Filter: history.Filter{
		Namespace:      "team",
		Labels:         selector,
		Workflow:       "nightly",
		Phases:         []v1alpha1.Phase{v1alpha1.PhaseFailed, v1alpha1.PhaseError},
		FinishedBefore: kubetest.Now,
		Search:         "disk full",
	}}
	g.Expect(history.ParseQuery("team", query.Values())).To(Equal(query))
	g.Expect(history.ParseQuery("", nil)).To(HaveField("Limit", history.DefaultLimit))
}

func TestParseQueryNamesTheInvalidParameter(t *testing.T) {
	for _, test := range [][2]string{
		{"limit", "0"}, {"limit", "1001"}, {"limit", "many"}, {"finishedBefore", "noon"}, {"labelSelector", "a b c"},
	} {
		_, err := history.ParseQuery("", url.Values{test[0]: {test[1]}})
		NewWithT(t).Expect(err).To(MatchError(HavePrefix(test[0]+": ")), test[1])
	}
}
