package compile

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestUnguardedReadsInFinally(t *testing.T) {
	const workflow = `
stages:
  - {name: build, BOX, outputs: [{name: digest}, {name: tag, default: none}]}
  - {name: first, BOX, forEach: [1], outputs: [{name: o}]}
  - {name: later, BOX, forEach: [1], needs: [build]}
finally:
  - {name: notify, fail: "${{ %s }}", when: %q}`
	for _, c := range []struct{ expression, when, want string }{
		{"stages.build.outputs.digest", "true", "stages.build.outputs.digest"},
		{"stages.build.outputs.digest", "run.phase != 'Succeeded'", "stages.build.outputs.digest"},
		{"stages.build.outputs.digest", "run.phase == 'Failed'", "stages.build.outputs.digest"},
		{"stages.build.outputs.digest", "run.phase != 'Failed'", "stages.build.outputs.digest"},
		{"stages.build.outputs.digest", "stages.first.phase == 'Succeeded'", "stages.build.outputs.digest"},
		{"stages.build.exitCode", "true", "stages.build.exitCode"},
		{"size(stages.later.items)", "true", "stages.later.items"},

		{"stages.build.outputs.digest", "run.phase == 'Succeeded'", ""},
		{"stages.build.outputs.digest", "stages.build.phase == 'Succeeded'", ""},
		{"stages.build.outputs.digest", "has(stages.build.outputs.digest)", ""},
		{"stages.build.outputs.?digest.orValue('')", "true", ""},
		{"has(stages.build.outputs.digest) ? stages.build.outputs.digest : ''", "true", ""},
		{"'digest' in stages.build.outputs ? stages.build.outputs.digest : ''", "true", ""},
		{"run.phase == 'Failed' ? '' : stages.build.outputs.digest", "true", ""},
		{"stages.build.outputs.tag + stages.build.message", "true", ""},
		{"size(stages.first.items) + size(stages.first.outputs.o)", "true", ""},
	} {
		g, spec := NewWithT(t), decode[v1alpha1.WorkflowSpec](t, fmt.Sprintf(workflow, c.expression, c.when))
		program, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("workflow"))
		g.Expect(errs).To(BeEmpty(), "%+v", c)
		warnings := program.FindUnguardedFinallyReads(field.NewPath("spec"))
		if c.want == "" {
			g.Expect(warnings).To(BeEmpty(), "%+v", c)
		} else {
			g.Expect(warnings).To(ConsistOf(HavePrefix("spec.finally[0].fail: "+c.want+" can be absent")), "%+v", c)
		}
	}
}
