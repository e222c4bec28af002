// Package manifest decides, without a cluster, what admission would say of the objects in some files.
package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/suggest"
)

// LintReport is what was found.
type LintReport struct {
	// Checked counts Windlass's objects. Those of other API groups are passed over.
	Checked  int       `json:"checked"`
	Findings []Finding `json:"findings"`
}

// The severities. A reference to a Workflow that the files do not hold is a warning, since whether it
// is a mistake depends on where they are to be applied.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// Finding is one mistake or unresolved reference.
type Finding struct {
	Position
	Severity string `json:"severity"`
	// Object and Field are empty if the file cannot be read.
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String is the finding without its severity.
func (f Finding) String() string {
	parts := []string{f.Position.String(), f.Object, f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (r *LintReport) add(severity string, object Object, field, message string) {
	r.Findings = append(r.Findings, Finding{Position: object.Locate(field), Severity: severity, Object: object.Title(), Field: field, Message: message})
}

// ReadErrorFindings returns a finding for each error of manifest.Read.
func ReadErrorFindings(errs []error) []Finding {
	findings := []Finding{}
	for _, err := range errs {
		failure, _ := errors.AsType[Error](err)
		findings = append(findings, Finding{Position: failure.Position, Severity: SeverityError, Message: failure.Cause.Error()})
	}
	return findings
}

// ErrorCount counts the findings that are errors.
func (r LintReport) ErrorCount() (count int) {
	for _, finding := range r.Findings {
		if finding.Severity == SeverityError {
			count++
		}
	}
	return count
}

// Lint reviews each of Windlass's objects. The error is for a failure to judge.
func Lint(ctx context.Context, objects []Object) (LintReport, error) {
	c := linter{reviewer: admission.Reviewer{Programs: compile.NewCache()}, workflows: Workflows(objects)}
	for _, object := range objects {
		if !object.IsWindlass() {
			if _, near := suggest.Nearest(object.GroupVersionKind().Group, []string{v1alpha1.GroupVersion.Group}); near && slices.Contains(admission.Kinds, object.GetKind()) {
				c.report.add(SeverityError, object, "apiVersion", fmt.Sprintf("did you mean %q?", v1alpha1.GroupVersion))
			}
			continue
		}
		if err := c.check(ctx, object); err != nil {
			return LintReport{}, fmt.Errorf("%s: %w", object, err)
		}
	}
	return c.report, nil
}

// ExplainNoWindlassObjects explains input that holds none of Windlass's objects.
func ExplainNoWindlassObjects(objects []Object) string {
	if slices.ContainsFunc(objects, func(object Object) bool { return strings.HasPrefix(object.GetAPIVersion(), "argoproj.io/") }) {
		return "the input is for Argo: turn it into Windlass's with `windlass convert`"
	}
	found := "it is empty"
	if len(objects) > 0 {
		found = fmt.Sprintf("%s is of %s", objects[0], objects[0].GetAPIVersion())
	}
	return fmt.Sprintf("the input holds no Windlass object (%s): give a file with `apiVersion: %s` and one of the kinds %s",
		found, v1alpha1.GroupVersion, strings.Join(admission.Kinds, ", "))
}

type linter struct {
	reviewer  admission.Reviewer
	workflows []Object
	report    LintReport
}

func (c *linter) check(ctx context.Context, object Object) error {
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	mistakes, err := admission.ValidateEnvelope(raw)
	if err != nil {
		return err
	}
	request := admission.Request{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), Object: raw}
	request.FindWorkflow = func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) { return c.spec(name, object), nil }
	verdict, err := c.reviewer.Review(ctx, request)
	if err != nil {
		return err
	}
	c.report.Checked++
	for _, mistake := range slices.Concat(mistakes, verdict.Errors) {
		c.report.add(SeverityError, object, mistake.Field, mistake.ErrorBody())
	}
	for _, missing := range verdict.Missing {
		found, others := c.find(missing.Name, object)
		if found != nil {
			continue // the Workflow's own check says why it cannot be read
		}
		line := fmt.Sprintf("Workflow %q is not in the files given", missing.Name)
		if nearest, ok := suggest.Nearest(missing.Name, others); ok {
			line += fmt.Sprintf(" (did you mean %q?)", nearest)
		}
		c.report.add(SeverityWarning, object, missing.Path.String(), line)
	}
	return nil
}

// WorkflowFinder finds the Workflows among some objects, as one of them would.
func WorkflowFinder(objects []Object, user Object) compile.WorkflowFinder {
	c := linter{workflows: Workflows(objects)}
	return func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) { return c.spec(name, user), nil }
}

// Workflows returns those among some objects.
func Workflows(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object Object) bool { return !object.Is(v1alpha1.KindWorkflow) })
}

// spec returns that of the Workflow which an object names, if the files hold a readable one.
func (c *linter) spec(name string, user Object) *v1alpha1.WorkflowSpec {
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
func (c *linter) find(name string, run Object) (found *Object, others []string) {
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
