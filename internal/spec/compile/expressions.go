package compile

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// This file has the checks for the fields that may hold expressions. In all of them, scope describes what the
// expressions may read, and an empty ValueType means that the type is known only at run time.

// checkExpression checks one expression and records what it reads. It returns its type, and whether it is valid.
func (c *checker) checkExpression(e *expr.Expr, path *field.Path, scope *expr.Shape) (v1alpha1.ValueType, bool) {
	for _, reference := range e.References {
		c.reads = append(c.reads, reference.Path)
	}
	c.expressions = append(c.expressions, placedExpression{e, path})
	typ, err := e.Check(scope)
	c.report(path, err)
	return typ, err == nil
}

// checkText checks a string field. If the text has no expressions, it calls checkLiteral instead, which may be nil.
// It returns the expression's type if the text is exactly one expression, and otherwise TypeString.
func (c *checker) checkText(
	text string, path *field.Path, scope *expr.Shape, checkLiteral func(string) error,
) v1alpha1.ValueType {
	if !expr.HasExpr(text) && checkLiteral != nil {
		c.report(path, checkLiteral(text))
	}
	typ := c.checkTemplateString(text, path, scope)
	if typ == v1alpha1.TypeArtifact {
		c.reportArtifactAsText(path)
		return ""
	}
	return typ
}

// checkTemplateString is checkText for a string inside a JSON value, where a sole expression may give an artifact.
func (c *checker) checkTemplateString(text string, path *field.Path, scope *expr.Shape) v1alpha1.ValueType {
	if !expr.HasExpr(text) {
		return v1alpha1.TypeString
	}
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	resultType := v1alpha1.TypeString
	for _, e := range template.Exprs() {
		typ, _ := c.checkExpression(e, path, scope)
		if e == template.SoleExpr() {
			resultType = typ
		} else if typ == v1alpha1.TypeArtifact {
			c.reportArtifactAsText(path)
		}
	}
	if err != nil {
		return ""
	}
	return resultType
}

var errArtifactNotInInputs = errors.New("an artifact is not text: list it under inputs, and read it from $INPUTS")

// reportArtifactAsText refuses an artifact in a string. It advises `inputs` only where those are allowed.
func (c *checker) reportArtifactAsText(path *field.Path) {
	if c.canUseFiles {
		c.report(path, errArtifactNotInInputs)
	} else {
		c.report(path, expr.ErrArtifactAsText)
	}
}

// checkCondition checks a condition, which may be nil.
func (c *checker) checkCondition(condition *v1alpha1.Condition, path *field.Path, scope *expr.Shape) {
	if condition == nil {
		return
	}
	parsed, err := expr.ParseCondition(string(*condition))
	if err != nil {
		c.report(path, err)
		return
	}
	typ, _ := c.checkExpression(parsed, path, scope)
	if typ != "" && typ != v1alpha1.TypeBoolean {
		c.invalidf(path, "%s is %s, not true or false: compare it with something", parsed, expr.TypeWithArticle(typ))
	}
}

// checkValueType checks a `type` field and returns it. For an unknown type it returns "", so that the mistake causes
// no further errors.
func (c *checker) checkValueType(declared v1alpha1.ValueType, path *field.Path) v1alpha1.ValueType {
	isValid := checkOneOf(c, declared, path, v1alpha1.TypeString, v1alpha1.TypeInteger, v1alpha1.TypeNumber,
		v1alpha1.TypeBoolean, v1alpha1.TypeArray, v1alpha1.TypeObject, v1alpha1.TypeArtifact)
	if !isValid {
		return ""
	}
	return declared
}

// checkValue checks a field that takes any JSON value, and returns the value's type. If declared is not empty, the
// value must be convertible to that type.
func (c *checker) checkValue(
	value v1alpha1.Value, declared v1alpha1.ValueType, path *field.Path, scope *expr.Shape,
) v1alpha1.ValueType {
	tree, err := expr.FromValue(value)
	if err != nil {
		c.report(path, err)
		return ""
	}
	typ := expr.TypeOf(tree)
	isComputed := false
	expr.VisitStrings(tree, func(suffix, text string) {
		if suffix != "" {
			c.checkTemplateString(text, extendPath(path, suffix), scope)
			return
		}
		// The whole value is this string, so an expression in it determines the type.
		typ = c.checkTemplateString(text, path, scope)
		isComputed = expr.HasExpr(text)
	})
	if !isComputed {
		_, err := expr.Coerce(tree, declared)
		c.report(path, err)
	} else if !mayConvert(typ, declared) {
		c.reportWrongType(path, typ, declared)
	}
	return typ
}

func (c *checker) reportWrongType(path *field.Path, actual, declared v1alpha1.ValueType) {
	c.invalidf(path, "it is %s, but the declared type is %s: convert it, or change the type",
		expr.TypeWithArticle(actual), declared)
}

// mayConvert reports whether expr.Coerce accepts at least some values of type actual for a declared type.
func mayConvert(actual, declared v1alpha1.ValueType) bool {
	switch {
	case actual == "" || declared == "" || actual == declared:
		return true
	case declared == v1alpha1.TypeArtifact: // It may be a location, or a list of artifacts.
		return actual == v1alpha1.TypeObject || actual == v1alpha1.TypeArray
	}
	return actual == v1alpha1.TypeString || isNumeric(actual) && isNumeric(declared)
}

func isNumeric(typ v1alpha1.ValueType) bool {
	return typ == v1alpha1.TypeInteger || typ == v1alpha1.TypeNumber
}

// checkDuration checks a length of time, which may be empty.
func (c *checker) checkDuration(duration v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	typ := c.checkText(string(duration), path, scope, func(string) error {
		_, err := expr.Vars{}.RenderDuration(duration, 0)
		return err
	})
	if typ == "" || typ == v1alpha1.TypeString {
		return
	}
	advice := "give a string such as 90s or 1h30m"
	if isNumeric(typ) {
		advice = "add a unit, as in " + strings.TrimSpace(string(duration)) + "s"
	}
	c.invalidf(path, "it is %s, not a length of time: %s", expr.TypeWithArticle(typ), advice)
}
