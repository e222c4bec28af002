package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/suggest"
)

// The severities of a finding. A warning is one of admission's, or a reference to a Workflow that is not in the files.
// Whether that is a mistake depends on the cluster that the files will be applied to.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// LintReport is the result of Lint. `windlass lint -o json` prints it.
type LintReport struct {
	// Checked counts Windlass's objects. Objects of other API groups are skipped.
	Checked  int       `json:"checked"`
	Findings []Finding `json:"findings"`
}

// Finding is one mistake, or one reference that could not be resolved.
type Finding struct {
	Position
	Severity string `json:"severity"`
	// Object and Field are empty if the file cannot be read.
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// String formats the finding without its severity.
func (f Finding) String() string {
	parts := []string{f.Position.String(), f.Object, f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// ErrorCount counts the findings that are errors.
func (r LintReport) ErrorCount() int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == SeverityError {
			count++
		}
	}
	return count
}

// SortByLine puts the findings of each file together, in the order of their lines. The files keep the order in which
// they first appear, and so do the findings on one line.
func (r LintReport) SortByLine() {
	fileOrder := map[string]int{}
	for _, finding := range r.Findings {
		if _, found := fileOrder[finding.File]; !found {
			fileOrder[finding.File] = len(fileOrder)
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(fileOrder[a.File], fileOrder[b.File]), cmp.Compare(a.Line, b.Line))
	})
}

// ReadErrorFindings converts the errors of Read to findings.
func ReadErrorFindings(errs []error) []Finding {
	findings := []Finding{}
	for _, err := range errs {
		readErr, _ := errors.AsType[Error](err)
		findings = append(findings, Finding{
			Position: readErr.Position,
			Severity: SeverityError,
			Message:  readErr.Cause.Error(),
		})
	}
	return findings
}

// Lint checks each of Windlass's objects as the admission webhook would. Mistakes in the objects are in the report. An
// error means that the checks could not be run.
func Lint(ctx context.Context, objects []Object) (LintReport, error) {
	l := linter{reviewer: admission.Reviewer{Programs: compile.NewCache()}, workflows: Workflows(objects)}
	for _, object := range objects {
		if !object.IsWindlass() {
			l.checkMisspeltGroup(object)
			continue
		}
		if err := l.checkObject(ctx, object); err != nil {
			return LintReport{}, fmt.Errorf("%s: %w", object, err)
		}
	}
	return l.report, nil
}

// ExplainNoWindlassObjects returns the error message for input that has none of Windlass's objects.
func ExplainNoWindlassObjects(objects []Object) string {
	isArgo := func(object Object) bool { return strings.HasPrefix(object.GetAPIVersion(), "argoproj.io/") }
	if slices.ContainsFunc(objects, isArgo) {
		return "the input is for Argo: turn it into Windlass's with `windlass convert`"
	}
	content := "it is empty"
	if len(objects) > 0 {
		content = fmt.Sprintf("%s is of %s", objects[0], objects[0].GetAPIVersion())
	}
	return fmt.Sprintf(
		"the input holds no Windlass object (%s): give a file with `apiVersion: %s` and one of the kinds %s",
		content, v1alpha1.GroupVersion, strings.Join(admission.Kinds, ", "))
}

// linter is the state of one call of Lint.
type linter struct {
	reviewer  admission.Reviewer
	workflows []Object
	report    LintReport
}

func (l *linter) addFinding(severity string, object Object, field, message string) {
	l.report.Findings = append(l.report.Findings, Finding{
		Position: object.Locate(field),
		Severity: severity,
		Object:   object.Title(),
		Field:    field,
		Message:  message,
	})
}

// checkMisspeltGroup catches an object that would be skipped only because of a typo in its apiVersion.
func (l *linter) checkMisspeltGroup(object Object) {
	_, isNearMiss := suggest.Nearest(object.GroupVersionKind().Group, []string{v1alpha1.GroupVersion.Group})
	if isNearMiss && slices.Contains(admission.Kinds, object.GetKind()) {
		l.addFinding(SeverityError, object, "apiVersion", fmt.Sprintf("did you mean %q?", v1alpha1.GroupVersion))
	}
}

func (l *linter) checkObject(ctx context.Context, object Object) error {
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	envelopeErrs, err := admission.ValidateEnvelope(raw)
	if err != nil {
		return err
	}
	result, err := l.reviewer.Review(ctx, admission.Request{
		Kind:         object.GetKind(),
		Namespace:    object.GetNamespace(),
		Name:         object.GetName(),
		Object:       raw,
		FindWorkflow: WorkflowFinder(l.workflows, object),
	})
	if err != nil {
		return err
	}
	l.report.Checked++
	for _, fieldErr := range slices.Concat(envelopeErrs, result.Errors) {
		l.addFinding(SeverityError, object, fieldErr.Field, fieldErr.ErrorBody())
	}
	for _, warning := range result.Warnings {
		fieldPath, message, _ := strings.Cut(warning, ": ")
		l.addFinding(SeverityWarning, object, fieldPath, message)
	}
	for _, missing := range result.Missing {
		workflow, otherNames := findWorkflow(l.workflows, missing.Name, object)
		if workflow != nil {
			continue // The Workflow is there but cannot be decoded, and its own check reports that.
		}
		message := fmt.Sprintf("Workflow %q is not in the files given", missing.Name)
		if nearest, ok := suggest.Nearest(missing.Name, otherNames); ok {
			message += fmt.Sprintf(" (did you mean %q?)", nearest)
		}
		message += ", so the params given to it were not checked"
		l.addFinding(SeverityWarning, object, missing.Path.String(), message)
	}
	return nil
}

// WorkflowFinder returns a finder that resolves the references of one object, the referrer, among the objects. A
// Workflow that cannot be decoded counts as missing.
func WorkflowFinder(objects []Object, referrer Object) compile.WorkflowFinder {
	return func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if workflow, _ := findWorkflow(objects, name, referrer); workflow != nil {
			if spec, err := DecodeSpec[v1alpha1.WorkflowSpec](*workflow); err == nil {
				return spec, nil
			}
		}
		return nil, nil
	}
}

// findWorkflow returns the Workflow that a referrer means by a name, or nil, and the names of the other Workflows that
// it could refer to. It prefers a Workflow in the referrer's own file, because unrelated files often use the same name.
func findWorkflow(objects []Object, name string, referrer Object) (workflow *Object, otherNames []string) {
	for _, candidate := range objects {
		if !candidate.Is(v1alpha1.KindWorkflow) || !mayShareNamespace(candidate, referrer) {
			continue
		}
		if candidate.GetName() != name {
			otherNames = append(otherNames, candidate.GetName())
		} else if workflow == nil || candidate.File == referrer.File {
			workflow = &candidate
		}
	}
	return workflow, otherNames
}

// mayShareNamespace is true if either object names no namespace, because that object may be applied to any.
func mayShareNamespace(a, b Object) bool {
	return a.GetNamespace() == b.GetNamespace() || a.GetNamespace() == "" || b.GetNamespace() == ""
}
