package compile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxUsed is the most Workflows that one workflow may use, directly or indirectly.
const maxUsed = 100

// Definitions is the input of the compiler: a workflow, and the Workflows that it uses directly or indirectly. A run
// stores its Definitions as JSON when it starts, so that later edits do not affect it.
type Definitions struct {
	Workflow *v1alpha1.WorkflowSpec `json:"workflow,omitempty"`
	// Used holds the specs of the used Workflows by name.
	Used map[string]v1alpha1.WorkflowSpec `json:"used,omitempty"`
}

// Encode returns the definitions as JSON, and the hash of that JSON, which identifies them.
func (d Definitions) Encode() (data []byte, hash string) {
	data, _ = json.Marshal(d) // A decoded spec always encodes.
	sum := sha256.Sum256(data)
	return data, hex.EncodeToString(sum[:])
}

// WorkflowFinder returns the spec of the Workflow with a name, or nil if there is none.
type WorkflowFinder func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error)

// With returns a finder that answers with spec for knownName, and calls find for any other name.
func (find WorkflowFinder) With(knownName string, spec *v1alpha1.WorkflowSpec) WorkflowFinder {
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if name == knownName {
			return spec, nil
		}
		return find(ctx, name)
	}
}

// WithAll is With for several Workflows.
func (find WorkflowFinder) WithAll(specs map[string]v1alpha1.WorkflowSpec) WorkflowFinder {
	for name, spec := range specs {
		find = find.With(name, &spec)
	}
	return find
}

// MissingWorkflow is a used Workflow that was not found.
type MissingWorkflow struct {
	Name string
	// Path is the first `uses.workflow` that names it.
	Path *field.Path
}

// GatherDefinitions finds all the Workflows that spec uses, directly or indirectly. It stops at one more than maxUsed,
// which is enough for Workflow to report the limit.
func GatherDefinitions(
	ctx context.Context, spec *v1alpha1.WorkflowSpec, path *field.Path, find WorkflowFinder,
) (Definitions, []MissingWorkflow, error) {
	type queuedSpec struct {
		spec *v1alpha1.WorkflowSpec
		path *field.Path
	}
	definitions := Definitions{Workflow: spec, Used: map[string]v1alpha1.WorkflowSpec{}}
	var missing []MissingWorkflow
	searched := map[string]bool{}
	for queue := []queuedSpec{{spec, path}}; len(queue) > 0; queue = queue[1:] {
		for name, usePath := range UsedWorkflows(queue[0].spec, queue[0].path) {
			if searched[name] || len(searched) > maxUsed || validation.IsDNS1123Subdomain(name) != nil {
				continue
			}
			searched[name] = true
			used, err := find(ctx, name)
			if err != nil {
				return definitions, nil, err
			}
			if used == nil {
				missing = append(missing, MissingWorkflow{Name: name, Path: usePath})
				continue
			}
			definitions.Used[name] = *used
			queue = append(queue, queuedSpec{used, usedPath(name)})
		}
	}
	return definitions, missing, nil
}

// usedRoot starts the path of every field in a used Workflow, as in `workflows[lib].spec.stages[0]`.
const usedRoot = "workflows"

func usedPath(name string) *field.Path { return field.NewPath(usedRoot).Key(name).Child("spec") }

func isInUsedWorkflow(path string) bool { return strings.HasPrefix(path, usedRoot+"[") }

// UsedWorkflows yields the name in each `uses.workflow` of a spec, with the path of that field.
func UsedWorkflows(spec *v1alpha1.WorkflowSpec, path *field.Path) iter.Seq2[string, *field.Path] {
	return func(yield func(string, *field.Path) bool) {
		wantsMore := true
		visit := func(uses *v1alpha1.TemplateRef, ownerPath *field.Path) {
			if wantsMore && uses != nil && uses.Workflow != "" {
				wantsMore = yield(uses.Workflow, ownerPath.Child("uses", "workflow"))
			}
		}
		visitGraph := func(stages, finally []v1alpha1.StageDefinition, graphPath *field.Path) {
			for i := range stages {
				visit(stages[i].Uses, graphPath.Child("stages").Index(i))
			}
			for i := range finally {
				visit(finally[i].Uses, graphPath.Child("finally").Index(i))
			}
		}
		visitGraph(spec.Stages, spec.Finally, path)
		for i := range spec.Templates {
			template, templatePath := &spec.Templates[i], path.Child("templates").Index(i)
			visit(template.Uses, templatePath)
			visitGraph(template.Stages, template.Finally, templatePath)
		}
	}
}
