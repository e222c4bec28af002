// Package resource checks and renders the block of a `resource` stage, which acts on a Kubernetes object. The compiler
// calls Check, and the pod workload calls NewJob to describe the action to the stage's pod. This package sends no
// requests; package agent/resourceaction does that, inside the pod.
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
	"windlass.dev/windlass/internal/spec/interpolate"
)

// Subcommand is the first argument that makes the agent's program carry out a Job. The arguments after it are the file
// that holds the Job, the file to write the result to, the folder with the runner's plan, and the number of containers
// in the pod.
const Subcommand = "resource"

// Job is the description of one action, which the stage's pod receives as JSON.
type Job struct {
	// Resource is rendered, except for its conditions. A manifest that was YAML text has been parsed.
	v1alpha1.Resource
	// Namespace is the stage's namespace, and the default for the object.
	Namespace string `json:"namespace"`
	// Owner is the owner reference to give the object if `owned` is set.
	Owner metav1.OwnerReference `json:"owner"`
	// Outputs are the stage's outputs without their defaults. The manager adds those, so that they take no room in the
	// pod's result.
	Outputs []v1alpha1.Output `json:"outputs,omitempty"`
	// Scope and History hold the values that the conditions and the outputs read.
	Scope   v1alpha1.ExpressionScope `json:"scope"`
	History v1alpha1.AttemptHistory  `json:"history"`
}

// NewJob renders the `resource` block of some work. vars must hold the values of scope. The caller sets the Job's
// Namespace, Owner and History.
func NewJob(work *v1alpha1.Work, scope *v1alpha1.ExpressionScope, vars expr.Vars) (*Job, error) {
	rendered, err := renderBlock(work.Resource, vars)
	if err != nil {
		return nil, err
	}
	job := &Job{Resource: *rendered}
	reads := slices.Concat(expr.ConditionReads(job.SuccessCondition), expr.ConditionReads(job.FailureCondition))
	for _, output := range work.Outputs {
		if output.Default != nil {
			output.Optional = true
			output.Default = nil
		}
		job.Outputs = append(job.Outputs, output)
		reads = append(reads, expr.ValueReads(output.Value)...)
	}
	job.Scope, err = vars.ShrinkScope(reads.NarrowScope(scope))
	return job, err
}

// ResolveTarget returns the object that the job acts on, from its target or else from its manifest. The name is empty
// if the API server is to generate it.
func (j *Job) ResolveTarget() v1alpha1.ResourceTarget {
	var target v1alpha1.ResourceTarget
	if j.Target != nil {
		target = *j.Target
	} else {
		target = (&checker{rendered: true}).readIdentity(decodeJSON(*j.Manifest), nil)
	}
	target.Namespace = cmp.Or(target.Namespace, j.Namespace)
	return target
}

// Fields lists the strings of a block that are set and may hold expressions, except the manifest and the conditions.
// None of them may render to an empty string: an empty selector, for example, would select every object.
func Fields(block *v1alpha1.Resource, path *field.Path) []interpolate.Field {
	var fields []interpolate.Field
	add := func(path *field.Path, text *string, guard expr.Guard) {
		if *text != "" {
			fields = append(fields, interpolate.Field{Path: path, Text: text, Check: requireText(*text), Guard: guard})
		}
	}
	add(path.Child("action"), (*string)(&block.Action), nil)
	add(path.Child("patchType"), (*string)(&block.PatchType), nil)
	if target := block.Target; target != nil {
		add(path.Child("target", "apiVersion"), &target.APIVersion, nil)
		add(path.Child("target", "kind"), &target.Kind, nil)
		add(path.Child("target", "namespace"), &target.Namespace, nil)
		add(path.Child("target", "name"), &target.Name, nil)
		add(path.Child("target", "selector"), &target.Selector, guardSelector)
	}
	return fields
}

// requireText returns a check that refuses an empty result. source is the field's text before rendering.
func requireText(source string) func(string) error {
	return func(rendered string) error {
		if rendered == "" {
			return fmt.Errorf("%s gives nothing, but the field cannot be empty", source)
		}
		return nil
	}
}

// renderBlock returns a rendered copy of a block, and repeats the checks that admission had to skip.
func renderBlock(block *v1alpha1.Resource, vars expr.Vars) (*v1alpha1.Resource, error) {
	rendered := block.DeepCopy()
	path := field.NewPath("resource")
	if err := interpolate.RenderFields(Fields(rendered, path), vars); err != nil {
		return nil, err
	}
	if block.Manifest != nil {
		manifest, err := renderManifest(*block.Manifest, vars)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path.Child("manifest"), err)
		}
		if errs := checkNoRoundedNumbers(manifest, path.Child("manifest")); errs != nil {
			return nil, errs.ToAggregate()
		}
		rendered.Manifest = &manifest
	}
	c := checker{rendered: true}
	c.checkBlock(rendered, path)
	return rendered, c.errs.ToAggregate()
}

// labelWordPattern matches text that can only be one label's key or value.
var labelWordPattern = regexp.MustCompile(`^[\w./-]+$`)

// guardSelector is the expr.Guard for a label selector. It keeps a value from adding operators or further terms.
func guardSelector(in expr.Insertion) (string, error) {
	if in.Expr.OuterFunction == expr.FuncRaw || labelWordPattern.MatchString(in.Text) {
		return in.Text, nil
	}
	return "", fmt.Errorf("%s gives %s, which is not one label's key or value, and could change what is selected: "+
		"wrap it in raw() if that is meant", in.Expr, expr.Describe(in.Value))
}
