// Package resource decides what a `resource` block asks for: whether it is sound, and what it says
// once it is rendered. It sends nothing: only package act does, in the stage's pod.
package resource

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Subcommand is the first argument of the agent's program when it is to do a Job. The file that
// holds the Job follows, and then the file to write the result to, the folder with the runner's plan
// and the number of the pod's containers.
const Subcommand = "resource"

// Job is what a stage's pod is asked to do.
type Job struct {
	// Resource is rendered, but for its conditions. Its manifest is not text.
	v1alpha1.Resource
	// Namespace is the stage's.
	Namespace string `json:"namespace"`
	// Owner is what an owned object goes with.
	Owner metav1.OwnerReference `json:"owner"`
	// Outputs have no defaults: the manager adds those, so they take no room in the result.
	Outputs []v1alpha1.Output `json:"outputs,omitempty"`
	// Scope and History hold what the conditions and the outputs read.
	Scope   v1alpha1.ExpressionScope `json:"scope"`
	History v1alpha1.AttemptHistory  `json:"history"`
}

// NewJob renders a stage's work. The vars are those of the scope.
func NewJob(work *v1alpha1.Work, scope *v1alpha1.ExpressionScope, vars expr.Vars) (*Job, error) {
	rendered, err := renderBlock(work.Resource, vars)
	if err != nil {
		return nil, err
	}
	job := &Job{Resource: *rendered}
	reads := slices.Concat(expr.ConditionReads(job.SuccessCondition), expr.ConditionReads(job.FailureCondition))
	for _, output := range work.Outputs {
		output.Optional, output.Default = output.Optional || output.Default != nil, nil
		job.Outputs, reads = append(job.Outputs, output), append(reads, expr.ValueReads(output.Value)...)
	}
	job.Scope, err = vars.ShrinkScope(reads.NarrowScope(scope))
	return job, err
}

// ResolveTarget returns what the job acts on. The name is empty if the server is to generate it.
func (j *Job) ResolveTarget() v1alpha1.ResourceTarget {
	var subject v1alpha1.ResourceTarget
	if j.Target != nil {
		subject = *j.Target
	} else {
		subject = (&checker{rendered: true}).readIdentity(decode(*j.Manifest), nil)
	}
	subject.Namespace = cmp.Or(subject.Namespace, j.Namespace)
	return subject
}

// Walk visits each string of a block that is set, the manifest's and the conditions aside.
func Walk(block *v1alpha1.Resource, path *field.Path, visit func(path *field.Path, text *string)) {
	each := func(path *field.Path, text *string) {
		if *text != "" {
			visit(path, text)
		}
	}
	each(path.Child("action"), (*string)(&block.Action))
	each(path.Child("patchType"), (*string)(&block.PatchType))
	if target, path := block.Target, path.Child("target"); target != nil {
		each(path.Child("apiVersion"), &target.APIVersion)
		each(path.Child("kind"), &target.Kind)
		each(path.Child("namespace"), &target.Namespace)
		each(path.Child("name"), &target.Name)
		each(path.Child("selector"), &target.Selector)
	}
}

func renderBlock(block *v1alpha1.Resource, vars expr.Vars) (_ *v1alpha1.Resource, first error) {
	rendered, root := block.DeepCopy(), field.NewPath("resource")
	Walk(rendered, root, func(path *field.Path, text *string) {
		var guards []expr.Guard
		if rendered.Target != nil && text == &rendered.Target.Selector {
			guards = append(guards, guardSelector)
		}
		result, err := vars.Render(*text, guards...)
		if err == nil && result == "" {
			err = fmt.Errorf("%s gives nothing, but the field cannot be empty", *text)
		}
		if *text = result; err != nil && first == nil {
			first = fmt.Errorf("%s: %w", path, err)
		}
	})
	if first != nil {
		return nil, first
	}
	if block.Manifest != nil {
		manifest, err := renderManifest(*block.Manifest, vars)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root.Child("manifest"), err)
		}
		if errs := refuseRounded(manifest, root.Child("manifest")); errs != nil {
			return nil, errs.ToAggregate()
		}
		rendered.Manifest = &manifest
	}
	c := checker{rendered: true}
	c.checkBlock(rendered, root)
	return rendered, c.errs.ToAggregate()
}

var selectorWord = regexp.MustCompile(`^[\w./-]+$`)

// guardSelector keeps a value within one key or one value of a selector.
func guardSelector(in expr.Insertion) (string, error) {
	if in.Expr.OuterFunction == expr.FuncRaw || selectorWord.MatchString(in.Text) {
		return in.Text, nil
	}
	return "", fmt.Errorf("%s gives %s, which is not one label's key or value, and could change what is selected: wrap it in raw() if that is meant",
		in.Expr, expr.Describe(in.Value))
}
