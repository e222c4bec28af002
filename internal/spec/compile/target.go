package compile

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds"
)

// checkExecutionTarget checks the fields of an `execution`, which says where a run's remote pods go. It may be nil.
func (c *checker) checkExecutionTarget(target *v1alpha1.ExecutionTarget, path *field.Path) {
	if target == nil {
		return
	}
	if target.Namespace != "" {
		c.checkDNSLabel(target.Namespace, path.Child("namespace"))
	}
	secret, secretPath := target.KubeconfigSecretRef, path.Child("kubeconfigSecretRef")
	if secret == nil {
		if target.Namespace == "" {
			c.required(path, "set namespace, kubeconfigSecretRef or both")
		}
		return
	}
	c.checkObjectName(secret.Name, secretPath.Child("name"))
	if secret.Name == "" {
		c.required(secretPath.Child("name"), "name a Secret of this namespace")
	}
	if validation.IsConfigMapKey(secret.Key) != nil {
		c.invalidf(secretPath.Child("key"),
			"name the Secret's key that holds the kubeconfig, in letters, digits, dashes, _ and dots")
	}
}

// refuseFunc reports that the field at path cannot work on a target, and why.
type refuseFunc func(path *field.Path, reason string)

// CheckExecutionTarget reports the parts of the program that cannot work when its pods run on a target. A nil target
// means the run's own namespace, where everything works. The errors are at path, which is that of the `execution`.
// Templates that no stage uses are not checked.
func (p *Program) CheckExecutionTarget(target *v1alpha1.ExecutionTarget, path *field.Path) field.ErrorList {
	if target == nil {
		return nil
	}
	var errs field.ErrorList
	outermost := p.Plan(v1alpha1.TemplateRef{})
	refuse := func(fieldPath *field.Path, reason string) {
		if len(errs) < maxErrors {
			// The prefix is dropped because a cached program may have been compiled under another path.
			relativePath := strings.TrimPrefix(fieldPath.String(), outermost.path.String()+".")
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("%s cannot work there: %s", relativePath, reason)))
		}
	}
	if archiveLogs := p.Workflow.ArchiveLogs; archiveLogs != nil && *archiveLogs {
		refuse(outermost.path.Child("archiveLogs"),
			"the gateway reads only the logs of the run's own namespace; remove it")
	}
	for _, plan := range outermost.reachablePlans() {
		if len(plan.Claims) > 0 {
			refuse(plan.path.Child("volumeClaims"),
				"they are made in the run's own namespace; make a claim where the pods are, and name it in volumes")
		}
		for _, node := range plan.Stages {
			node.checkRunsOnTarget(target, refuse)
		}
	}
	return errs
}

func (n *Node) checkRunsOnTarget(target *v1alpha1.ExecutionTarget, refuse refuseFunc) {
	definition := kinds.Of(&n.Work)
	if definition.CheckRemote != nil {
		if fieldName, reason := definition.CheckRemote(&n.Work); reason != "" {
			refuse(n.path.Child(string(n.WorkloadKind()), fieldName), reason)
		}
	}
	if hasReuse(n) {
		refuse(n.path.Child("pod", "reuse"), "pods are shared only in the run's own namespace; remove it")
	}
	if n.Checkpoint.IsOn() {
		refuse(n.path.Child("checkpoint"), "only a pod in the run's own namespace can save one; use a volume")
	}
	// The agent cannot reach a daemon in another cluster. A delegate may still pass the address on to a service there.
	work := n.InnermostWork()
	if target.KubeconfigSecretRef == nil || !kinds.IsCall(work) || work.Delegate != nil {
		return
	}
	for _, dependency := range n.Dependencies {
		if n.Reads.MayRead("stages", dependency.Name, "ip") {
			refuse(n.path, fmt.Sprintf("a call is made from this cluster, and stages.%s.ip is an address in "+
				"the other; make the request from a container", dependency.Name))
		}
	}
}
