package kind

import (
	"fmt"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// recordingChecker has the methods of Checker that RequireOutputValue calls.
type recordingChecker struct {
	Checker
	builtIn  map[string]v1alpha1.ValueType
	messages []string
}

func (c *recordingChecker) Invalidf(path *field.Path, format string, args ...any) {
	c.messages = append(c.messages, path.String()+": "+fmt.Sprintf(format, args...))
}

func (c *recordingChecker) Required(path *field.Path, fix string) { c.Invalidf(path, "%s", fix) }

func (c *recordingChecker) BuiltInOutputs(*v1alpha1.Work) map[string]v1alpha1.ValueType {
	return c.builtIn
}

func TestRequireOutputValueSaysWhetherTheOutputIsBuiltIn(t *testing.T) {
	for want, builtIn := range map[string]map[string]v1alpha1.ValueType{
		"output.value: the sleep workload produces nothing by itself: give a value":          nil,
		"output.value: the sleep workload has no built-in output of this name: give a value": {"other": "string"},
		"output: the output text is built into the sleep workload: remove this entry":        {"text": "string"},
	} {
		checker := &recordingChecker{builtIn: builtIn}
		RequireOutputValue(checker, &v1alpha1.Work{Sleep: "1s"}, v1alpha1.Output{Name: "text"}, field.NewPath("output"))
		gomega.NewWithT(t).Expect(checker.messages).To(gomega.ConsistOf(want))
	}
}
