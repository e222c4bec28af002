// Package lint decides, without a cluster, what admission would say of the objects in some files.
package lint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/admit"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/suggest"
)

// Report is what was found. Each line names its file, object and field.
type Report struct {
	// Checked counts Windlass's objects. Those of other API groups are passed over.
	Checked  int
	Mistakes []string
	// Unresolved lists the references to Workflows that the files do not hold. Whether those are
	// mistakes depends on where the files are to be applied.
	Unresolved []string
}

// Check reviews each of Windlass's objects. The error is for a failure to judge.
func Check(ctx context.Context, objects []manifest.Object) (Report, error) {
	c := checker{reviewer: admit.Reviewer{Plans: compile.NewCache()}}
	for _, object := range objects {
		if object.Is(v1alpha1.KindWorkflow) {
			c.workflows = append(c.workflows, object)
		}
	}
	for _, object := range objects {
		if !object.Ours() {
			continue
		}
		if err := c.check(ctx, object); err != nil {
			return Report{}, fmt.Errorf("%s: %w", object, err)
		}
	}
	return c.report, nil
}

// NothingOfOurs explains input that holds none of Windlass's objects.
func NothingOfOurs(objects []manifest.Object) string {
	found := "it is empty"
	if len(objects) > 0 {
		found = fmt.Sprintf("%s is of %s", objects[0], objects[0].GetAPIVersion())
	}
	return fmt.Sprintf("the input holds no Windlass object (%s): give a file with `apiVersion: %s` and one of the kinds %s",
		found, v1alpha1.GroupVersion, strings.Join(admit.Kinds, ", "))
}

type checker struct {
	reviewer  admit.Reviewer
	workflows []manifest.Object
	report    Report
}

func (c *checker) check(ctx context.Context, object manifest.Object) error {
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	mistakes, err := admit.Envelope(raw)
	if err != nil {
		return err
	}
	request := admit.Request{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), Object: raw}
	request.FindWorkflow = func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) { return c.spec(name, object), nil }
	verdict, err := c.reviewer.Review(ctx, request)
	if err != nil {
		return err
	}
	c.report.Checked++
	for _, mistake := range slices.Concat(mistakes, verdict.Errors) {
		c.report.Mistakes = append(c.report.Mistakes, fmt.Sprintf("%s: %s", object, mistake))
	}
	for _, missing := range verdict.Missing {
		found, others := c.find(missing.Name, object)
		if found != nil {
			continue // the Workflow's own check says why it cannot be read
		}
		line := fmt.Sprintf("%s: %s: Workflow %q is not in the files given", object, missing.Path, missing.Name)
		if nearest, ok := suggest.Nearest(missing.Name, others); ok {
			line += fmt.Sprintf(" (did you mean %q?)", nearest)
		}
		c.report.Unresolved = append(c.report.Unresolved, line)
	}
	return nil
}

// spec returns that of the Workflow which an object names, if the files hold a readable one.
func (c *checker) spec(name string, user manifest.Object) *v1alpha1.WorkflowSpec {
	found, _ := c.find(name, user)
	if found == nil {
		return nil
	}
	var spec v1alpha1.WorkflowSpec
	if raw, err := json.Marshal(found.Object["spec"]); err != nil || json.Unmarshal(raw, &spec) != nil {
		return nil
	}
	return &spec
}

// find prefers a Workflow in the run's own file, since unrelated files often use the same name.
// An object that names no namespace may end up in any.
func (c *checker) find(name string, run manifest.Object) (found *manifest.Object, others []string) {
	for _, workflow := range c.workflows {
		switch theirs, ours := workflow.GetNamespace(), run.GetNamespace(); {
		case theirs != ours && theirs != "" && ours != "":
		case workflow.GetName() != name:
			others = append(others, workflow.GetName())
		case found == nil || workflow.File == run.File:
			found = &workflow
		}
	}
	return found, others
}
