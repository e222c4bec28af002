package compile

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// The checks in this file make sure that no value can become code. A value could get into a script in two ways:
// through an expression in the script itself, or through a variable that the kubelet expands there with `$(VAR)`.

// checkCode checks a string that an interpreter will run.
func (c *checker) checkCode(text string, language interpolate.Language, path *field.Path, scope *expr.Shape) {
	const useEnv = `pass it through env and read it there, as in "$NAME"`
	if len(text) >= interpolate.MaxProcessString {
		c.invalidf(path, "%d bytes is over the limit of 128 KiB for a script: move it into an image", len(text))
		return
	}
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	hazards := c.findQuoteHazards(template, language, path)
	for i, e := range template.Exprs() {
		typ, isValid := c.checkExpression(e, path, scope)
		switch {
		case typ == v1alpha1.TypeArtifact:
			c.reportArtifactAsText(path)
		case !isValid || !mayInjectCode(e, typ) || typ == "" && c.inEmptyLoop:
			// The expression has been reported already, is safe, or will never be evaluated.
		case language != interpolate.Shell && isQuoted(e):
			c.invalidf(path, "%s quotes for a shell, but this is not a shell's script: pass the value through env", e)
		case language != interpolate.Shell:
			c.invalidf(path, "%s would become code: pass it through env, or wrap it in raw() if it is code", e)
		case isQuoted(e) && hazards[i] != "":
			c.invalidf(path, "%s stands %s, where its quotes do not protect it: %s", e, hazards[i], useEnv)
		case isQuoted(e):
			// The quotes protect it.
		case typ == "":
			c.invalidf(path, "%s may be text, which would become code: %s, or wrap it in quote(), "+
				"or in int() if it is a number", e, useEnv)
		default:
			c.invalidf(path, "%s is %s, which would become code: %s, or wrap it in quote()",
				e, expr.TypeWithArticle(typ), useEnv)
		}
	}
}

// mayInjectCode reports whether an expression of a type can give arbitrary text that the author has not allowed with
// raw().
func mayInjectCode(e *expr.Expr, typ v1alpha1.ValueType) bool {
	return !expr.IsSafeInCode(typ) && e.OuterFunction != expr.FuncRaw
}

func isQuoted(e *expr.Expr) bool { return e.OuterFunction == expr.FuncQuote }

// findQuoteHazards is interpolate.FindQuoteHazards, but parses the script only if it is a shell's and uses quote().
func (c *checker) findQuoteHazards(template expr.Template, language interpolate.Language, path *field.Path) []string {
	exprs := template.Exprs()
	if language == interpolate.Shell && slices.ContainsFunc(exprs, isQuoted) {
		hazards, err := interpolate.FindQuoteHazards(template)
		if err == nil {
			return hazards
		}
		c.invalidf(path, "the script cannot be parsed (%v), so quote() cannot be shown to be safe in it: "+
			"fix the script, or pass the value through env", err)
	}
	return make([]string, len(exprs))
}

// checkNoExpansionIntoCode refuses code in which the kubelet would expand one of the variables that hold values.
func (c *checker) checkNoExpansionIntoCode(
	text string, usage interpolate.Usage, variablesWithValues map[string]bool, path *field.Path,
) {
	if !usage.Expanded || usage.Language == interpolate.NotCode {
		return
	}
	if name := findExpandedVariable(text, variablesWithValues); name != "" {
		c.report(path, interpolate.ExpansionError(name))
	}
}

// findExpandedVariable is interpolate.FindExpandedVariable for text that has not been rendered yet.
func findExpandedVariable(text string, variables map[string]bool) string {
	template, _ := expr.ParseTemplate(text) // The check of the text itself reports any error.
	return interpolate.FindExpandedVariable(template.EscapeForKubelet().ReplaceExprs(strconv.Itoa), variables)
}

// findVariablesWithValues returns the names of the variables that hold text from an expression, either directly or by
// expanding another such variable.
func findVariablesWithValues(env []corev1.EnvVar, scope *expr.Shape) map[string]bool {
	givesText := func(e *expr.Expr) bool {
		typ, err := e.Check(scope)
		return err == nil && mayInjectCode(e, typ)
	}
	variables := map[string]bool{}
	for _, variable := range env {
		template, _ := expr.ParseTemplate(variable.Value)
		hasValue := slices.ContainsFunc(template.Exprs(), givesText) ||
			findExpandedVariable(variable.Value, variables) != ""
		if hasValue && variable.Name != "" {
			variables[variable.Name] = true
		}
	}
	return variables
}
