package workflowtest

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/suggest"
)

var (
	failurePhases = []v1alpha1.Phase{v1alpha1.PhaseFailed, v1alpha1.PhaseError}
	endPhases     = []v1alpha1.Phase{
		v1alpha1.PhaseSucceeded, v1alpha1.PhaseFailed, v1alpha1.PhaseError,
		v1alpha1.PhaseCancelled, v1alpha1.PhaseSkipped, v1alpha1.PhaseOmitted,
	}
)

// Check returns the mistakes in a suite. A misspelt stage or output would otherwise let a case pass that tests nothing.
func (s *Subject) Check(suite *Suite) field.ErrorList {
	c := &checker{Subject: s}
	path := field.NewPath("cases")
	if len(suite.Cases) == 0 {
		return field.ErrorList{field.Required(path, "write at least one case")}
	}
	names := map[string]bool{}
	for i := range suite.Cases {
		testCase := &suite.Cases[i]
		if testCase.Name == "" || names[testCase.Name] {
			c.invalid(path.Index(i).Child("name"), "give each case a name of its own")
		}
		names[testCase.Name] = true
		c.checkCase(testCase, path.Index(i))
	}
	return c.errs
}

type checker struct {
	*Subject
	errs field.ErrorList
}

func (c *checker) invalid(path *field.Path, message string) {
	c.errs = append(c.errs, field.Invalid(path, field.OmitValueType{}, message))
}

func (c *checker) checkCase(testCase *Case, path *field.Path) {
	c.errs = append(c.errs, c.programs.CheckRun(&c.newRun(testCase).Spec, c.definitions, path)...)
	for _, key := range c.program.ConfigMapKeys(c.program.Plan(v1alpha1.TemplateRef{}), testCase.Params) {
		if _, found := c.lookups[compile.LookupKey(key)]; !found {
			c.invalid(path.Child("params"), fmt.Sprintf(
				"a param reads the key %s of ConfigMap %s: give the param, or a file with that ConfigMap",
				key.Key, key.Name))
		}
	}
	for _, stagePath := range slices.Sorted(maps.Keys(testCase.Stubs)) {
		c.checkStub(stagePath, testCase.Stubs[stagePath], path.Child("stubs", stagePath))
	}

	c.checkPhase(testCase.Expect.Phase, endPhases, path.Child("expect", "phase"))
	for _, stagePath := range slices.Sorted(maps.Keys(testCase.Expect.Stages)) {
		at := path.Child("expect", "stages", stagePath)
		c.checkPhase(testCase.Expect.Stages[stagePath].Phase, endPhases, at.Child("phase"))
		if _, isExact, err := findStage(c.program, stagePath); err != nil {
			c.invalid(at, err.Error())
		} else if !isExact {
			c.invalid(at, "the stage is inside a loop: name one item, as in loop#0/stage")
		}
	}
}

func (c *checker) checkPhase(phase v1alpha1.Phase, allowed []v1alpha1.Phase, path *field.Path) {
	if phase != "" && !slices.Contains(allowed, phase) {
		c.errs = append(c.errs, field.NotSupported(path, phase, allowed))
	}
}

func (c *checker) checkStub(stagePath string, stub Stub, path *field.Path) {
	node, _, err := findStage(c.program, stagePath)
	if err != nil {
		c.invalid(path, err.Error())
		return
	}
	if _, err := (expr.Vars{}).RenderDuration(stub.Duration, 0); err != nil {
		c.invalid(path.Child("duration"), err.Error())
	}
	if stub.CompletedBy != "" && node.InnermostWork().Approval == nil {
		c.invalid(path.Child("completedBy"), "only an approval is answered by someone: remove this")
	}
	if failure := stub.Fail; failure != nil {
		c.checkPhase(failure.Phase, failurePhases, path.Child("fail", "phase"))
		if failure.Attempts < 0 {
			c.invalid(path.Child("fail", "attempts"), "give 1 or more, or remove it so that every attempt fails")
		}
	}

	definition := kinds.Of(node.InnermostWork())
	known := slices.Collect(maps.Keys(definition.BuiltInOutputs))
	for _, output := range node.DeclaredOutputs() {
		known = append(known, output.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(stub.Outputs)) {
		if !slices.Contains(known, name) && !definition.HasUndeclaredOutputs {
			c.invalid(path.Child("outputs", name), "the stage has no such output: "+suggest.Advice(name, known))
		}
	}
}
