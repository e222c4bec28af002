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

func (c *checker) timeout(timeout v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	c.duration(timeout, path, scope)
	if expr.HasExpr(string(timeout)) {
		return
	}
	if length, err := (expr.Vars{}).Duration(timeout, 1); err == nil && length == 0 {
		c.report(path, errors.New("a timeout must be longer than zero: lengthen it, or leave it out"))
	}
}

func (c *checker) retry(policy *v1alpha1.RetryPolicy, path *field.Path, scope *expr.Shape) {
	switch {
	case policy == nil:
		return
	case policy.Limit == nil && policy.MaxDuration == "":
		c.required(path.Child("limit"), "give the number of further attempts, or -1 for no limit")
	}
	c.integer(policy.Limit, path.Child("limit"), scope, func(string) error {
		_, err := retry.Limit(policy.Limit, nil)
		return err
	})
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

// integer checks a whole number, or an expression that gives one.
func (c *checker) integer(number *intstr.IntOrString, path *field.Path, scope *expr.Shape, literal func(string) error) {
	if number == nil {
		return
	}
	if typ := c.text(number.String(), path, scope, literal); !mayFit(typ, v1alpha1.TypeInteger) {
		c.invalidf(path, "it is %s, not an integer: convert it with int()", expr.Article(typ))
	}
}

func (c *checker) count(count *intstr.IntOrString, least int32, path *field.Path, scope *expr.Shape) {
	c.integer(count, path, scope, func(text string) error {
		_, err := expr.ParseCount(text, least)
		return err
	})
}

func (c *checker) locks(declared []v1alpha1.Lock, path *field.Path, scope *expr.Shape) {
	if len(declared) > locks.Max {
		c.errs = append(c.errs, field.TooMany(path, len(declared), locks.Max))
		return
	}
	seen := nameSet{}
	for i, lock := range declared {
		at := path.Index(i)
		c.text(lock.Name, at.Child("name"), scope, locks.CheckName)
		c.unique(seen, lock.Name, at.Child("name"))
		c.count(lock.Limit, 1, at.Child("limit"), scope)
		c.source(lock.LimitFrom, at.Child("limitFrom"))
		if lock.Limit != nil && lock.LimitFrom != nil {
			c.invalidf(at, "keep only one of limit and limitFrom")
		}
	}
}
