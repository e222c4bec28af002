package compile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// checkWork checks everything in one stage but its name and its `needs`. scope is what the stage's plan lets it read.
func (c *checker) checkWork(node *Node, scope *expr.Shape) {
	work, path := &node.Work, node.path
	c.expressions = nil
	// The later a field is evaluated, the more it can read: a loop's item, and then the attempt's number and history.
	itemScope := c.checkLoop(work, path, scope)
	attemptScope := itemScope.WithAttempts()

	c.checkWorkload(node, attemptScope)
	c.checkDaemon(node)
	c.checkCanSharePod(node)
	c.checkInputs(work, path.Child("inputs"), attemptScope)
	c.checkCache(node, attemptScope)
	c.checkWith(node, attemptScope)
	c.checkHasOneWorkload(work, path)
	c.checkCondition(work.When, path.Child("when"), itemScope)
	c.checkLoopPolicy(node, scope)
	c.checkTimeout(work.Timeout, path.Child("timeout"), attemptScope)
	c.checkRetry(work.Retry, path.Child("retry"), attemptScope)
	c.checkCheckpoint(node, attemptScope)
	c.checkLocks(work.Locks, path.Child("locks"), attemptScope)
	c.checkPodSettings(work.Pod, path.Child("pod"), attemptScope.WithPod())
	if work.Pod != nil && work.WorkloadKind() != "" && !node.runsPod() && !node.mayInlineUnknown() {
		c.invalidf(path.Child("pod"),
			"this is for a container, or a template that is one: move it there, or into the workflow's defaults")
	}
	if work.Uses != nil && work.Outputs != nil {
		c.invalidf(path.Child("outputs"), "a stage has the outputs of what it uses: declare them there")
	} else {
		c.checkOutputs(work, path.Child("outputs"), itemScope)
	}
	if node.IsFinally {
		node.finallyExpressions = slices.Clip(c.expressions)
	}
}

// checkWorkload lets the kind of a stage's workload check its own block. If the stage sets several workloads by
// mistake, each is checked.
func (c *checker) checkWorkload(node *Node, scope *expr.Shape) {
	// A `retry` applies to the workload even when that is in a template.
	if refusal := kinds.Of(&node.innermost().Work).Refusals.Retry; refusal != "" && node.Retry != nil {
		c.invalidf(node.path.Child("retry"), "%s", refusal)
	}
	c.inEmptyLoop = hasNoItems(&node.Work)
	for _, workloadKind := range v1alpha1.WorkloadKinds {
		if !node.HasWorkload(workloadKind) {
			continue
		}
		definition, path := kinds.Get(workloadKind), node.path.Child(string(workloadKind))
		if refusal := definition.Refusals.Loop; refusal != "" && node.IsLoop() {
			c.invalidf(path, "%s", refusal)
		}
		if definition.Check != nil {
			c.canUseFiles = definition.HasFiles
			definition.Check(kindChecker{c}, &node.Work, path, scope)
		}
	}
	c.inEmptyLoop = false
	c.canUseFiles = false
}

// checkHasOneWorkload refuses work that has no workload, or more than one.
func (c *checker) checkHasOneWorkload(work *v1alpha1.Work, path *field.Path) {
	var allKinds, setKinds []string
	for _, workloadKind := range v1alpha1.WorkloadKinds {
		allKinds = append(allKinds, string(workloadKind))
		if work.HasWorkload(workloadKind) {
			setKinds = append(setKinds, string(workloadKind))
		}
	}
	if len(setKinds) == 0 {
		c.required(path, "a stage needs a workload: set "+strings.Join(allKinds[:len(allKinds)-1], ", ")+
			", or only outputs that each have a value")
	} else if len(setKinds) > 1 {
		c.invalidf(path, "a stage has exactly one workload, but this has %s: split it into stages",
			strings.Join(setKinds, " and "))
	}
}

// allowsLoop reports whether the kind of some work may run once for each item within one Stage.
func allowsLoop(work *v1alpha1.Work) bool { return kinds.Of(work).Refusals.Loop == "" }
