package compile

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// named is a field's name, and whether it is set.
type named struct {
	name  string
	isSet bool
}

func set(fields ...named) (names []string) {
	for _, each := range fields {
		if each.isSet {
			names = append(names, each.name)
		}
	}
	return names
}

func workloads(work *v1alpha1.Work) []string {
	return set(named{"container", work.Container != nil}, named{"steps", work.Steps != nil}, named{"http", work.HTTP != nil},
		named{"plugin", work.Plugin != nil}, named{"delegate", work.Delegate != nil},
		named{"sleep", work.Sleep != ""}, named{"fail", work.Fail != ""},
		named{"approval", work.Approval != nil}, named{"resource", work.Resource != nil}, named{"uses", work.Uses != nil})
}

// work checks a stage's workload and policy.
func (c *checker) work(node *Node, scope *expr.Shape) {
	work, path := &node.Work, node.path
	item := c.loop(work, path, scope)
	attempt := item.WithHistory()
	inPod := attempt.WithPod()
	c.idle = hasNoItems(work)
	if work.Container != nil {
		c.container(work, path.Child("container"), inPod)
	}
	c.steps(work, path.Child("steps"), inPod)
	c.idle = false
	c.http(work.HTTP, path.Child("http"), attempt)
	c.plugin(work.Plugin, path.Child("plugin"), attempt)
	c.delegate(work.Delegate, path.Child("delegate"), attempt)
	c.resource(work.Resource, path.Child("resource"), attempt)
	c.duration(work.Sleep, path.Child("sleep"), attempt)
	c.text(work.Fail, path.Child("fail"), attempt, nil)
	c.approval(node, attempt)
	c.daemon(node)
	c.inputs(work, path.Child("inputs"), attempt)
	c.cache(node, attempt)
	c.with(node, attempt)
	switch kinds := workloads(work); len(kinds) {
	case 0:
		c.required(path, "a stage needs a workload: set container, steps, http, plugin, delegate, resource, sleep, fail, approval or uses")
	case 1:
	default:
		c.invalidf(path, "a stage has exactly one workload, but this has %s: split it into stages", strings.Join(kinds, " and "))
	}
	c.condition(work.When, path.Child("when"), item)
	c.loopPolicy(node, scope)
	c.timeout(work.Timeout, path.Child("timeout"), attempt)
	c.retry(work.Retry, path.Child("retry"), attempt)
	c.locks(work.Locks, path.Child("locks"), attempt)
	c.pod(work.Pod, path.Child("pod"), inPod)
	if last := node.last(); work.Pod != nil && !last.IsPod() && workloads(work) != nil && (!node.unknown() || node.plan.key == standalone) {
		c.invalidf(path.Child("pod"), "this is for a container, or a template that is one: move it there, or into the workflow's defaults")
	}
	if work.Uses != nil && work.Outputs != nil {
		c.invalidf(path.Child("outputs"), "a stage has the outputs of what it uses: declare them there")
	} else {
		c.outputs(work, path.Child("outputs"), item)
	}
}

func (c *checker) approval(node *Node, scope *expr.Shape) {
	if node.Retry != nil && node.last().Approval != nil {
		c.invalidf(node.path.Child("retry"), "an approval is answered once: remove this, and rerun the run to ask again")
	}
	approval, path := node.Approval, node.path.Child("approval")
	if approval == nil {
		return
	}
	if node.IsLoop() {
		c.invalidf(path, "a Stage takes one answer: to ask for each item, put the approval in a template and loop over that")
	}
	c.text(approval.Prompt, path.Child("prompt"), scope, nil)
	for _, list := range []struct {
		names []string
		path  *field.Path
	}{{approval.Users, path.Child("users")}, {approval.Groups, path.Child("groups")}} {
		if i := slices.Index(list.names, ""); i >= 0 {
			c.required(list.path.Index(i), "give a name, or remove the entry")
		}
		for i, name := range list.names {
			c.text(name, list.path.Index(i), scope, nil)
		}
	}
}
