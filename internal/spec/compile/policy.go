package compile

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/locks"
	"windlass.dev/windlass/internal/spec/retry"
)

func (c *checker) checkTimeout(timeout v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	c.checkDuration(timeout, path, scope)
	if expr.HasExpr(string(timeout)) {
		return
	}
	if length, err := (expr.Vars{}).RenderDuration(timeout, 1); err == nil && length == 0 {
		c.report(path, errors.New("a timeout must be longer than zero: lengthen it, or leave it out"))
	}
}

func (c *checker) checkRetry(policy *v1alpha1.RetryPolicy, path *field.Path, scope *expr.Shape) {
	switch {
	case policy == nil:
		return
	case policy.Limit == nil && policy.MaxDuration == "":
		c.required(path.Child("limit"), "give the number of further attempts, or -1 for no limit")
	}
	c.checkInteger(policy.Limit, path.Child("limit"), scope, func(string) error {
		_, err := retry.RenderLimit(policy.Limit, nil)
		return err
	})
	c.checkDuration(policy.MaxDuration, path.Child("maxDuration"), scope)
	c.checkCondition(policy.When, path.Child("when"), scope)
	if backoff := policy.Backoff; backoff != nil {
		c.checkDuration(backoff.Initial, path.Child("backoff", "initial"), scope)
		c.checkDuration(backoff.Max, path.Child("backoff", "max"), scope)
		if backoff.Factor != nil && *backoff.Factor < 1 {
			c.invalidf(path.Child("backoff", "factor"), "%v would shorten the pauses: use 1 or more", *backoff.Factor)
		}
	}
}

// checkInteger checks a whole number, or an expression that gives one.
func (c *checker) checkInteger(number *intstr.IntOrString, path *field.Path, scope *expr.Shape, literal func(string) error) {
	if number == nil {
		return
	}
	if typ := c.checkText(number.String(), path, scope, literal); !mayConvert(typ, v1alpha1.TypeInteger) {
		c.invalidf(path, "it is %s, not an integer: convert it with int()", expr.TypeWithArticle(typ))
	}
}

func (c *checker) checkCount(count *intstr.IntOrString, least int32, path *field.Path, scope *expr.Shape) {
	c.checkInteger(count, path, scope, func(text string) error {
		_, err := expr.ParseCount(text, least)
		return err
	})
}

func (c *checker) checkLocks(declared []v1alpha1.Lock, path *field.Path, scope *expr.Shape) {
	if len(declared) > locks.MaxCount {
		c.errs = append(c.errs, field.TooMany(path, len(declared), locks.MaxCount))
		return
	}
	seen := nameSet{}
	for i, lock := range declared {
		at := path.Index(i)
		c.checkText(lock.Name, at.Child("name"), scope, locks.CheckName)
		c.checkUnique(seen, lock.Name, at.Child("name"))
		c.checkCount(lock.Limit, 1, at.Child("limit"), scope)
		c.checkValueSource(lock.LimitFrom, at.Child("limitFrom"))
		if lock.Limit != nil && lock.LimitFrom != nil {
			c.invalidf(at, "keep only one of limit and limitFrom")
		}
	}
}
