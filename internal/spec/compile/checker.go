package compile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/suggest"
)

// checker gathers mistakes, and what the expressions that it has checked read.
type checker struct {
	errs  field.ErrorList
	reads expr.Reads
	// quiet is set on a checker that is only asked for types and reads.
	quiet bool
	// inEmptyLoop is set while checking a loop without items, whose `item` has no type.
	inEmptyLoop bool
}

// maxErrors is more mistakes than anyone is shown. Past it, the costly ones are not worded.
const maxErrors = 200

func (c *checker) hasEnoughErrors() bool { return len(c.errs) >= maxErrors }

// invalid leaves the value out of the message, since it may be a whole script.
func invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}

func (c *checker) invalidf(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, invalid(path, fmt.Sprintf(format, args...)))
}

func (c *checker) required(path *field.Path, fix string) {
	c.errs = append(c.errs, field.Required(path, fix))
}

// report records err, or each of the errors joined in it.
func (c *checker) report(path *field.Path, err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			c.report(path, each)
		}
	} else if err != nil && !c.quiet && !c.hasEnoughErrors() {
		c.errs = append(c.errs, invalid(path, err.Error()))
	}
}

func (c *checker) takeReads() expr.Reads {
	reads := sortAndDeduplicate(c.reads)
	c.reads = nil
	return reads
}

const maxNameLength = 63

var (
	identifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	celKeywords       = []string{"true", "false", "null", "in"}
)

func (c *checker) checkIdentifier(name string, path *field.Path) {
	switch {
	case name == "":
		c.required(path, "give it a name")
	case !identifierPattern.MatchString(name) || len(name) > maxNameLength:
		c.invalidf(path, "%q is not an identifier: use up to 63 letters, digits and _, and do not start with a digit", names.Truncate(name, 2*maxNameLength))
	case slices.Contains(celKeywords, name):
		c.invalidf(path, "%q is a keyword in expressions: choose another name", name)
	}
}

func (c *checker) checkDNSLabel(name string, path *field.Path) {
	if name == "" {
		c.required(path, "give it a name")
	} else if validation.IsDNS1123Label(name) != nil {
		c.invalidf(path, "%q is not a DNS label: use up to 63 lower-case letters, digits and dashes, with no dash at either end", names.Truncate(name, 2*maxNameLength))
	}
}

func (c *checker) checkObjectName(name string, path *field.Path) {
	if name != "" && validation.IsDNS1123Subdomain(name) != nil {
		c.invalidf(path, "%q cannot name an object: use lower-case letters, digits, dashes and dots", names.Truncate(name, 2*maxNameLength))
	}
}

// nameSet remembers where each name of a list was first used.
type nameSet map[string]*field.Path

func (c *checker) checkUnique(seen nameSet, name string, path *field.Path) bool {
	if first, taken := seen[name]; taken && name != "" {
		duplicate := field.Duplicate(path, name)
		duplicate.Detail = fmt.Sprintf("%s has that name; rename one of them", first)
		c.errs = append(c.errs, duplicate)
		return false
	}
	seen[name] = path
	return true
}

// checkOneOf checks a field that, if set, has one of a few values.
func checkOneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) bool {
	if value == "" || slices.Contains(allowed, value) {
		return true
	}
	choices := make([]string, len(allowed))
	for i, each := range allowed {
		choices[i] = string(each)
	}
	c.invalidf(path, "%q is not supported: %s", names.Truncate(string(value), maxNameLength), suggest.Advice(string(value), choices))
	return false
}

// checkValueType checks a declared type. An unknown one counts as none, so that it causes no further errors.
func (c *checker) checkValueType(declared v1alpha1.ValueType, path *field.Path) v1alpha1.ValueType {
	if checkOneOf(c, declared, path, v1alpha1.TypeString, v1alpha1.TypeInteger, v1alpha1.TypeNumber,
		v1alpha1.TypeBoolean, v1alpha1.TypeArray, v1alpha1.TypeObject, v1alpha1.TypeArtifact) {
		return declared
	}
	return ""
}

// checkExpression checks one expression, and returns its type and whether it is sound.
func (c *checker) checkExpression(e *expr.Expr, path *field.Path, scope *expr.Shape) (v1alpha1.ValueType, bool) {
	for _, reference := range e.References {
		c.reads = append(c.reads, reference.Path)
	}
	typ, err := e.Check(scope)
	c.report(path, err)
	return typ, err == nil
}

// checkText checks the expressions in a string. If there is none, it calls literal, if given, on the text.
func (c *checker) checkText(text string, path *field.Path, scope *expr.Shape, literal func(string) error) v1alpha1.ValueType {
	typ := c.checkTemplateString(text, path, scope, literal)
	if typ == v1alpha1.TypeArtifact {
		c.report(path, expr.ErrArtifactAsText)
		return ""
	}
	return typ
}

// checkTemplateString is text for a string within a value, which may be one expression of any type.
func (c *checker) checkTemplateString(text string, path *field.Path, scope *expr.Shape, literal func(string) error) v1alpha1.ValueType {
	if !expr.HasExpr(text) {
		if literal != nil {
			c.report(path, literal(text))
		}
		return v1alpha1.TypeString
	}
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	typ := v1alpha1.TypeString
	for _, e := range template.Exprs() {
		if each, _ := c.checkExpression(e, path, scope); e == template.SoleExpr() {
			typ = each
		} else if each == v1alpha1.TypeArtifact {
			c.report(path, expr.ErrArtifactAsText)
		}
	}
	if err != nil {
		return ""
	}
	return typ
}

func (c *checker) checkCondition(condition *v1alpha1.Condition, path *field.Path, scope *expr.Shape) {
	if condition == nil {
		return
	}
	parsed, err := expr.ParseCondition(string(*condition))
	if err != nil {
		c.report(path, err)
		return
	}
	if typ, _ := c.checkExpression(parsed, path, scope); typ != "" && typ != v1alpha1.TypeBoolean {
		c.invalidf(path, "%s is %s, not true or false: compare it with something", parsed, expr.TypeWithArticle(typ))
	}
}

const wrongTypeFormat = "it is %s, but the declared type is %s: convert it, or change the type"

// checkValue checks a field that takes any value, against a declared type if there is one. It returns
// the value's own type.
func (c *checker) checkValue(value v1alpha1.Value, declared v1alpha1.ValueType, path *field.Path, scope *expr.Shape) v1alpha1.ValueType {
	tree, err := expr.FromValue(value)
	if err != nil {
		c.report(path, err)
		return ""
	}
	typ, computed := expr.TypeOf(tree), false
	_, _ = expr.MapStrings(tree, "", func(within, text string) (ref.Val, error) {
		if within == "" {
			typ, computed = c.checkTemplateString(text, path, scope, nil), expr.HasExpr(text)
		} else {
			c.checkTemplateString(text, extendPath(path, within), scope, nil)
		}
		return types.String(text), nil
	})
	if !computed {
		_, err := expr.Coerce(tree, declared)
		c.report(path, err)
	} else if !mayConvert(typ, declared) {
		c.invalidf(path, wrongTypeFormat, expr.TypeWithArticle(typ), declared)
	}
	return typ
}

// extendPath extends a path by a suffix such as `[2].name`.
func extendPath(path *field.Path, suffix string) *field.Path {
	return field.NewPath(path.String() + suffix)
}

// mayConvert reports whether some value of a type is accepted for a declared one.
func mayConvert(typ, declared v1alpha1.ValueType) bool {
	numeric := func(t v1alpha1.ValueType) bool { return t == v1alpha1.TypeInteger || t == v1alpha1.TypeNumber }
	if declared == v1alpha1.TypeArtifact {
		return typ == "" || typ == declared || typ == v1alpha1.TypeObject || typ == v1alpha1.TypeArray
	}
	return typ == "" || declared == "" || typ == declared || typ == v1alpha1.TypeString || numeric(typ) && numeric(declared)
}

func (c *checker) checkDuration(duration v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	typ := c.checkText(string(duration), path, scope, func(string) error {
		_, err := expr.Vars{}.RenderDuration(duration, 0)
		return err
	})
	if typ != "" && typ != v1alpha1.TypeString {
		c.invalidf(path, "it is %s, not a length of time: add a unit, as in %ss", expr.TypeWithArticle(typ), strings.TrimSpace(string(duration)))
	}
}
