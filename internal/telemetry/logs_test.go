package telemetry

import (
	"testing"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestLogsNameTheOutermostRun(t *testing.T) {
	outermost := metav1.ObjectMeta{Name: "outer"}
	child := metav1.ObjectMeta{Name: "child", Labels: map[string]string{v1alpha1.LabelRun: "outer"}}
	for name, c := range map[string]struct {
		object metav1.Object
		want   string
	}{
		"an outermost run":   {&v1alpha1.WorkflowRun{ObjectMeta: outermost}, `"msg"="m" "run"="outer"`},
		"a nested run":       {&v1alpha1.WorkflowRun{ObjectMeta: child}, `"msg"="m" "run"="outer"`},
		"a run's Stage":      {&v1alpha1.Stage{ObjectMeta: child}, `"msg"="m" "run"="outer"`},
		"a standalone Stage": {&v1alpha1.Stage{ObjectMeta: outermost}, `"msg"="m"`},
	} {
		var line string
		logger := funcr.New(func(_, args string) { line = args }, funcr.Options{Verbosity: decisionLogLevel})
		log.FromContext(WithRunLogger(log.IntoContext(t.Context(), logger), c.object)).Info("m")
		NewWithT(t).Expect(line).To(HaveSuffix(c.want), name)
	}
}
