package compile

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds"
)

// checkExecutionTarget checks how an `execution` is written.
func (c *checker) checkExecutionTarget(place *v1alpha1.ExecutionTarget, path *field.Path) {
	if place == nil {
		return
	}
	if place.Namespace != "" {
		c.checkDNSLabel(place.Namespace, path.Child("namespace"))
	}
	secret, at := place.KubeconfigSecretRef, path.Child("kubeconfigSecretRef")
	if secret == nil {
		if place.Namespace == "" {
			c.required(path, "set namespace, kubeconfigSecretRef or both")
		}
		return
	}
	if c.checkObjectName(secret.Name, at.Child("name")); secret.Name == "" {
		c.required(at.Child("name"), "name a Secret of this namespace")
	}
	if validation.IsConfigMapKey(secret.Key) != nil {
		c.invalidf(at.Child("key"), "name the Secret's key that holds the kubeconfig, in letters, digits, dashes, _ and dots")
	}
}

// CheckExecutionTarget reports what a run of the program cannot do with its pods in a place, which is nil for the
// run's own namespace. The path is that of the `execution`. Templates that no stage uses do not count.
func (p *Program) CheckExecutionTarget(place *v1alpha1.ExecutionTarget, path *field.Path) (errs field.ErrorList) {
	if place == nil {
		return nil
	}
	entry := p.Plan(v1alpha1.TemplateRef{})
	refuse := func(what *field.Path, why string) {
		if len(errs) < maxErrors {
			within := strings.TrimPrefix(what.String(), entry.path.String()+".") // a cached program has the path of its first caller
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("%s cannot work there: %s", within, why)))
		}
	}
	if archive := p.Workflow.ArchiveLogs; archive != nil && *archive {
		refuse(entry.path.Child("archiveLogs"), "the gateway reads only the logs of the run's own namespace; remove it")
	}
	reached := map[*Plan]bool{entry: true}
	for queue := []*Plan{entry}; len(queue) > 0; queue = queue[1:] {
		plan := queue[0]
		if len(plan.Claims) > 0 {
			refuse(plan.path.Child("volumeClaims"), "they are made in the run's own namespace; make a claim where the pods are, and name it in volumes")
		}
		for _, node := range plan.Stages {
			node.checkRunsOnTarget(place, refuse)
			if node.callee != nil && !reached[node.callee] {
				reached[node.callee], queue = true, append(queue, node.callee)
			}
		}
	}
	return errs
}

func (n *Node) checkRunsOnTarget(place *v1alpha1.ExecutionTarget, refuse func(what *field.Path, why string)) {
	definition := kinds.Of(&n.Work)
	for i, output := range n.Outputs {
		if definition.HasFiles && output.Type == v1alpha1.TypeArtifact && output.Value == nil {
			refuse(n.path.Child("outputs").Index(i), "an artifact needs the gateway, which those pods cannot use; have the step store the files itself")
		}
	}
	if definition.CheckRemote != nil {
		if fieldName, why := definition.CheckRemote(&n.Work); why != "" {
			refuse(n.path.Child(string(n.WorkloadKind()), fieldName), why)
		}
	}
	// A delegate's service may well be in the other cluster.
	if work := n.InnermostWork(); place.KubeconfigSecretRef == nil || !kinds.IsCall(work) || work.Delegate != nil {
		return
	}
	for _, need := range n.Dependencies {
		if n.Reads.MayRead("stages", need.Name, "ip") {
			refuse(n.path, fmt.Sprintf("a call is made from this cluster, and stages.%s.ip is an address in the other; make the request from a container", need.Name))
		}
	}
}
