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

// checkTimeout checks a length of time that may be empty, but not zero.
func (c *checker) checkTimeout(timeout v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	c.checkDuration(timeout, path, scope)
	if timeout == "" || expr.HasExpr(string(timeout)) {
		return
	}
	duration, err := expr.Vars{}.RenderDuration(timeout, 0)
	if err == nil && duration == 0 {
		c.report(path, errors.New("a timeout must be longer than zero: lengthen it, or leave it out"))
	}
}

// checkRetry checks a `retry` block, which may be nil.
func (c *checker) checkRetry(policy *v1alpha1.RetryPolicy, path *field.Path, scope *expr.Shape) {
	if policy == nil {
		return
	}
	if policy.Limit == nil && policy.MaxDuration == "" && policy.Disruptions == nil {
		c.required(path.Child("limit"), "give the number of further attempts, or -1 for no limit")
	}
	c.checkInteger(policy.Limit, path.Child("limit"), scope, func(string) error {
		_, err := retry.RenderLimit(*policy.Limit, nil)
		return err
	})
	c.checkCount(policy.Disruptions, 0, path.Child("disruptions"), scope)
	c.checkDuration(policy.MaxDuration, path.Child("maxDuration"), scope)
	c.checkCondition(policy.When, path.Child("when"), scope)
	if backoff := policy.Backoff; backoff != nil {
		c.checkDuration(backoff.Initial, path.Child("backoff", "initial"), scope)
		c.checkDuration(backoff.Max, path.Child("backoff", "max"), scope)
		if backoff.Factor != nil && *backoff.Factor < 1 {
			c.invalidf(path.Child("backoff", "factor"), "%g would shorten the pauses: use 1 or more", *backoff.Factor)
		}
	}
}

// checkInteger checks a field that holds a whole number, or an expression that gives one. The field may be nil.
func (c *checker) checkInteger(
	number *intstr.IntOrString, path *field.Path, scope *expr.Shape, checkLiteral func(string) error,
) {
	if number == nil {
		return
	}
	typ := c.checkText(number.String(), path, scope, checkLiteral)
	if mayConvert(typ, v1alpha1.TypeInteger) {
		return
	}
	// The type is a boolean, a list or a map, and int() takes none of those.
	advice := "count its entries with size(), or select one"
	if typ == v1alpha1.TypeBoolean {
		advice = "choose a number with it, as in CONDITION ? 2 : 1"
	}
	c.invalidf(path, "it is %s, not an integer: %s", expr.TypeWithArticle(typ), advice)
}

// checkCount is checkInteger for a number that must be at least minimum.
func (c *checker) checkCount(count *intstr.IntOrString, minimum int32, path *field.Path, scope *expr.Shape) {
	c.checkInteger(count, path, scope, func(text string) error {
		_, err := expr.ParseCount(text, minimum)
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
		lockPath := path.Index(i)
		c.checkText(lock.Name, lockPath.Child("name"), scope, locks.CheckName)
		c.checkUnique(seen, lock.Name, lockPath.Child("name"))
		c.checkCount(lock.Limit, 1, lockPath.Child("limit"), scope)
		c.checkValueSource(lock.LimitFrom, lockPath.Child("limitFrom"))
		if lock.Limit != nil && lock.LimitFrom != nil {
			c.invalidf(lockPath, "keep only one of limit and limitFrom")
		}
	}
}
