package compile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxUsed bounds the Workflows that one workflow may reach.
const maxUsed = 100

// Definitions is a workflow, with the Workflows that it uses, directly or not.
type Definitions struct {
	Workflow *v1alpha1.WorkflowSpec           `json:"workflow,omitempty"`
	Used     map[string]v1alpha1.WorkflowSpec `json:"used,omitempty"`
}

// Encode returns the definitions as JSON, with the hash that identifies them.
func (d Definitions) Encode() (data []byte, hash string) {
	data, _ = json.Marshal(d) // a decoded spec always encodes
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:])
}

// WorkflowFinder returns the spec of a Workflow, or nil if there is none of that name.
type WorkflowFinder func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error)

// With returns a finder that knows one Workflow already.
func (find WorkflowFinder) With(known string, spec *v1alpha1.WorkflowSpec) WorkflowFinder {
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if name == known {
			return spec, nil
		}
		return find(ctx, name)
	}
}

// WithAll returns a finder that knows some Workflows already.
func (find WorkflowFinder) WithAll(known map[string]v1alpha1.WorkflowSpec) WorkflowFinder {
	for name, spec := range known {
		find = find.With(name, &spec)
	}
	return find
}

// MissingWorkflow is a Workflow that is used, and was not found.
type MissingWorkflow struct {
	Name string
	// Path is that of its first use.
	Path *field.Path
}

// GatherDefinitions finds all that a workflow uses. It stops just past the limit, which Workflow then reports.
func GatherDefinitions(ctx context.Context, spec *v1alpha1.WorkflowSpec, path *field.Path, find WorkflowFinder) (Definitions, []MissingWorkflow, error) {
	type pending struct {
		spec *v1alpha1.WorkflowSpec
		path *field.Path
	}
	var missing []MissingWorkflow
	found, asked := Definitions{Workflow: spec, Used: map[string]v1alpha1.WorkflowSpec{}}, map[string]bool{}
	for queue := []pending{{spec, path}}; len(queue) > 0; queue = queue[1:] {
		for name, at := range UsedWorkflows(queue[0].spec, queue[0].path) {
			if asked[name] || len(asked) > maxUsed || validation.IsDNS1123Subdomain(name) != nil {
				continue
			}
			asked[name] = true
			used, err := find(ctx, name)
			if err != nil {
				return found, nil, err
			}
			if used == nil {
				missing = append(missing, MissingWorkflow{Name: name, Path: at})
				continue
			}
			found.Used[name], queue = *used, append(queue, pending{used, usedPath(name)})
		}
	}
	return found, missing, nil
}

// usedRoot starts the path of a field in a Workflow that is used.
const usedRoot = "workflows"

func usedPath(name string) *field.Path { return field.NewPath(usedRoot).Key(name).Child("spec") }

// UsedWorkflows yields the name in each `uses.workflow` of a spec, with its path.
func UsedWorkflows(spec *v1alpha1.WorkflowSpec, path *field.Path) iter.Seq2[string, *field.Path] {
	return func(yield func(string, *field.Path) bool) {
		more := true
		visit := func(uses *v1alpha1.TemplateRef, at *field.Path) {
			if more && uses != nil && uses.Workflow != "" {
				more = yield(uses.Workflow, at.Child("uses", "workflow"))
			}
		}
		graph := func(stages, finally []v1alpha1.StageDefinition, at *field.Path) {
			for i := range stages {
				visit(stages[i].Uses, at.Child("stages").Index(i))
			}
			for i := range finally {
				visit(finally[i].Uses, at.Child("finally").Index(i))
			}
		}
		graph(spec.Stages, spec.Finally, path)
		for i := range spec.Templates {
			template, at := &spec.Templates[i], path.Child("templates").Index(i)
			visit(template.Uses, at)
			graph(template.Stages, template.Finally, at)
		}
	}
}
