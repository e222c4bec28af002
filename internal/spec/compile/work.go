package compile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// optionalField is a field's name, and whether it is set.
type optionalField struct {
	name  string
	isSet bool
}

func namesOfSet(fields ...optionalField) (names []string) {
	for _, each := range fields {
		if each.isSet {
			names = append(names, each.name)
		}
	}
	return names
}

func workloads(work *v1alpha1.Work) []string {
	return namesOfSet(optionalField{"container", work.Container != nil}, optionalField{"steps", work.Steps != nil}, optionalField{"http", work.HTTP != nil},
		optionalField{"plugin", work.Plugin != nil}, optionalField{"delegate", work.Delegate != nil},
		optionalField{"sleep", work.Sleep != ""}, optionalField{"fail", work.Fail != ""},
		optionalField{"approval", work.Approval != nil}, optionalField{"resource", work.Resource != nil}, optionalField{"uses", work.Uses != nil})
}

// checkWork checks a stage's workload and policy.
func (c *checker) checkWork(node *Node, scope *expr.Shape) {
	work, path := &node.Work, node.path
	item := c.checkLoop(work, path, scope)
	attempt := item.WithAttempts()
	inPod := attempt.WithPod()
	c.inEmptyLoop = hasNoItems(work)
	if work.Container != nil {
		c.checkContainer(work, path.Child("container"), inPod)
	}
	c.checkSteps(work, path.Child("steps"), inPod)
	c.inEmptyLoop = false
	c.checkHTTP(work.HTTP, path.Child("http"), attempt)
	c.checkPlugin(work.Plugin, path.Child("plugin"), attempt)
	c.checkDelegate(work.Delegate, path.Child("delegate"), attempt)
	c.checkResource(work.Resource, path.Child("resource"), attempt)
	c.checkDuration(work.Sleep, path.Child("sleep"), attempt)
	c.checkText(work.Fail, path.Child("fail"), attempt, nil)
	c.checkApproval(node, attempt)
	c.checkDaemon(node)
	c.checkInputs(work, path.Child("inputs"), attempt)
	c.checkCache(node, attempt)
	c.checkWith(node, attempt)
	switch kinds := workloads(work); len(kinds) {
	case 0:
		c.required(path, "a stage needs a workload: set container, steps, http, plugin, delegate, resource, sleep, fail, approval or uses")
	case 1:
	default:
		c.invalidf(path, "a stage has exactly one workload, but this has %s: split it into stages", strings.Join(kinds, " and "))
	}
	c.checkCondition(work.When, path.Child("when"), item)
	c.checkLoopPolicy(node, scope)
	c.checkTimeout(work.Timeout, path.Child("timeout"), attempt)
	c.checkRetry(work.Retry, path.Child("retry"), attempt)
	c.checkLocks(work.Locks, path.Child("locks"), attempt)
	c.checkPodSettings(work.Pod, path.Child("pod"), inPod)
	if last := node.innermost(); work.Pod != nil && !last.IsPod() && workloads(work) != nil && (!node.usesUnknown() || node.plan.key == standaloneKey) {
		c.invalidf(path.Child("pod"), "this is for a container, or a template that is one: move it there, or into the workflow's defaults")
	}
	if work.Uses != nil && work.Outputs != nil {
		c.invalidf(path.Child("outputs"), "a stage has the outputs of what it uses: declare them there")
	} else {
		c.checkOutputs(work, path.Child("outputs"), item)
	}
}

func (c *checker) checkApproval(node *Node, scope *expr.Shape) {
	if node.Retry != nil && node.innermost().Approval != nil {
		c.invalidf(node.path.Child("retry"), "an approval is answered once: remove this, and rerun the run to ask again")
	}
	approval, path := node.Approval, node.path.Child("approval")
	if approval == nil {
		return
	}
	if node.IsLoop() {
		c.invalidf(path, "a Stage takes one answer: to ask for each item, put the approval in a template and loop over that")
	}
	c.checkText(approval.Prompt, path.Child("prompt"), scope, nil)
	for _, list := range []struct {
		names []string
		path  *field.Path
	}{{approval.Users, path.Child("users")}, {approval.Groups, path.Child("groups")}} {
		if i := slices.Index(list.names, ""); i >= 0 {
			c.required(list.path.Index(i), "give a name, or remove the entry")
		}
		for i, name := range list.names {
			c.checkText(name, list.path.Index(i), scope, nil)
		}
	}
}
