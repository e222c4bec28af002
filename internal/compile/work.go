package compile

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/retry"
)

// Stage checks a Stage that stands alone.
func Stage(spec *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{}
	c.objectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	c.work(&spec.Work, path, c.scopeShape(&spec.Scope, path.Child("scope")))
	return c.errs
}

func (c *checker) work(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	attempt := scope.WithHistory()
	var workloads []string
	if work.Container != nil {
		workloads = append(workloads, "container")
		c.container(work, path.Child("container"), attempt)
	}
	c.pod(work.Pod, path.Child("pod"), attempt)
	if work.HTTP != nil {
		workloads = append(workloads, "http")
		c.http(work.HTTP, path.Child("http"), attempt)
	}
	switch len(workloads) {
	case 0:
		c.required(path, "a stage needs a workload: set container or http")
	case 1:
	default:
		c.invalidf(path, "a stage has exactly one workload, but this has %s: split it into stages", strings.Join(workloads, " and "))
	}
	c.condition(work.When, path.Child("when"), scope)
	c.timeout(work.Timeout, path.Child("timeout"), attempt)
	c.retry(work.Retry, path.Child("retry"), attempt)
	c.outputs(work, path.Child("outputs"), scope)
}

func (c *checker) timeout(timeout v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	c.duration(timeout, path, scope)
	if expr.HasExpr(string(timeout)) {
		return
	}
	if length, err := (expr.Vars{}).Duration(timeout, 1); err == nil && length == 0 {
		c.report(path, errors.New("a timeout must be longer than zero: lengthen it, or leave it out"))
	}
}

func (c *checker) retry(policy *v1alpha1.Retry, path *field.Path, scope *expr.Shape) {
	switch {
	case policy == nil:
		return
	case policy.Limit == nil && policy.MaxDuration == "":
		c.required(path.Child("limit"), "give the number of further attempts, or -1 for no limit")
	case policy.Limit != nil:
		c.retryLimit(*policy.Limit, path.Child("limit"), scope)
	}
	c.duration(policy.MaxDuration, path.Child("maxDuration"), scope)
	c.condition(policy.When, path.Child("when"), scope)
	if backoff := policy.Backoff; backoff != nil {
		c.duration(backoff.Initial, path.Child("backoff", "initial"), scope)
		c.duration(backoff.Max, path.Child("backoff", "max"), scope)
		if backoff.Factor != nil && *backoff.Factor < 1 {
			c.invalidf(path.Child("backoff", "factor"), "%v would shorten the pauses: use 1 or more", *backoff.Factor)
		}
	}
}

func (c *checker) retryLimit(limit intstr.IntOrString, path *field.Path, scope *expr.Shape) {
	typ := c.text(limit.String(), path, scope, func(string) error {
		_, err := retry.Limit(&limit, nil)
		return err
	})
	if !mayFit(typ, v1alpha1.TypeInteger) {
		c.invalidf(path, "it is %s, not an integer: convert it with int()", expr.Article(typ))
	}
}
