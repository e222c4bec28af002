package compile

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/suggest"
)

// checkContainer checks what a stage's container and a step have in common.
func (c *checker) checkContainer(work *v1alpha1.Work, container *v1alpha1.Container, path *field.Path, scope *expr.Shape) {
	if strings.TrimSpace(container.Image) == "" {
		c.required(path.Child("image"), "name the image to run")
	}
	readsFiles := kinds.MovesFiles(work)
	if readsFiles && container.Script == "" && len(container.Command) == 0 && container.ImagePullPolicy == corev1.PullNever {
		c.required(path.Child("command"), "inputs and outputs are moved by wrapping the command, and that of an image which is never pulled cannot be looked up: give a command or a script")
	}
	if !expr.HasExpr(string(container.ImagePullPolicy)) {
		checkOneOf(c, container.ImagePullPolicy, path.Child("imagePullPolicy"), corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	}
	c.checkEnv(container.Env, path.Child("env"))
	c.checkVolumeMounts(container.VolumeMounts, path.Child("volumeMounts"))
	c.checkResources(container.Resources, path.Child("resources"))

	carriers := findPatchedVariablesWithValues(work, container, scope)
	interpolate.WalkContainer(container, path, func(at *field.Path, text string, use interpolate.Usage) string {
		if use.Language == interpolate.NotCode {
			c.checkText(text, at, scope, nil)
		} else {
			c.checkCode(text, use.Language, at, scope)
		}
		c.checkNoExpansionIntoCode(text, use, carriers, at)
		if !readsFiles {
			c.checkOutputsFolderNotUsed(work, container, text, use, at)
		}
		return text
	})
}

// checkNoExpansionIntoCode checks that the kubelet expands no variable that holds a value into code.
func (c *checker) checkNoExpansionIntoCode(text string, use interpolate.Usage, carriers map[string]bool, path *field.Path) {
	if !use.Expanded || use.Language == interpolate.NotCode {
		return
	}
	if name := findExpandedVariable(text, carriers); name != "" {
		c.report(path, interpolate.ExpansionError(name))
	}
}

func (c *checker) checkEnv(env []corev1.EnvVar, path *field.Path) {
	for i, variable := range env {
		at := path.Index(i)
		if variable.Name == "" {
			c.required(at.Child("name"), "give it a name")
		} else if !expr.HasExpr(variable.Name) && validation.IsRelaxedEnvVarName(variable.Name) != nil {
			c.invalidf(at.Child("name"), "use printable ASCII characters other than =")
		}
		if variable.Value != "" && variable.ValueFrom != nil {
			c.invalidf(at, "keep only one of value and valueFrom")
		}
	}
}

var plainResources = []string{"cpu", "memory", "ephemeral-storage"}

func (c *checker) checkResources(resources v1alpha1.Resources, path *field.Path) {
	limits := c.checkQuantities(resources.Limits, path.Child("limits"))
	requests := c.checkQuantities(resources.Requests, path.Child("requests"))
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if limit, limited := limits[name]; limited && limit.Cmp(requests[name]) < 0 {
			c.invalidf(path.Child("requests", string(name)), "it is above the limit of %s: lower it, or raise the limit", &limit)
		}
	}
}

// checkQuantities checks a list of resources, and returns those that are literal.
func (c *checker) checkQuantities(list map[corev1.ResourceName]v1alpha1.Quantity, path *field.Path) corev1.ResourceList {
	parsed := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		at, text := path.Child(string(name)), string(list[name])
		extended := strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		if !extended && !slices.Contains(plainResources, string(name)) {
			c.invalidf(at, "unknown resource: %s", suggest.Advice(string(name), plainResources))
		}
		if expr.HasExpr(text) {
			continue
		}
		if quantity, err := resource.ParseQuantity(text); err != nil || quantity.Sign() < 0 {
			c.invalidf(at, "%q is not a quantity: write one such as 250m, 64Mi or 2", text)
		} else {
			parsed[name] = quantity
		}
	}
	return parsed
}

// checkCode checks a string that an interpreter will run: no value in it may become code.
func (c *checker) checkCode(text string, language interpolate.Language, path *field.Path, scope *expr.Shape) {
	const throughEnv = `pass it through env and read it there, as in "$NAME"`
	if len(text) >= interpolate.MaxProcessString {
		c.invalidf(path, "%d bytes is over the limit of 128 KiB for a script: move it into an image", len(text))
		return
	}
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	hazards := c.findQuoteHazards(template, language, path)
	for i, e := range template.Exprs() {
		typ, sound := c.checkExpression(e, path, scope)
		switch {
		case typ == v1alpha1.TypeArtifact:
			c.report(path, expr.ErrArtifactAsText)
		case !sound || expr.IsSafeInCode(typ) || e.OuterFunction == expr.FuncRaw || typ == "" && c.inEmptyLoop:
		case language != interpolate.Shell && e.OuterFunction == expr.FuncQuote:
			c.invalidf(path, "%s quotes for a shell, but this is not a shell's script: pass the value through env", e)
		case language != interpolate.Shell:
			c.invalidf(path, "%s would become code: pass it through env, or wrap it in raw() if it is code", e)
		case e.OuterFunction == expr.FuncQuote && hazards[i] != "":
			c.invalidf(path, "%s stands %s, where its quotes do not protect it: %s", e, hazards[i], throughEnv)
		case e.OuterFunction == expr.FuncQuote:
		case typ == "":
			c.invalidf(path, "%s may be text, which would become code: %s, or wrap it in quote(), or in int() if it is a number", e, throughEnv)
		default:
			c.invalidf(path, "%s is %s, which would become code: %s, or wrap it in quote()", e, expr.TypeWithArticle(typ), throughEnv)
		}
	}
}

func (c *checker) findQuoteHazards(template expr.Template, language interpolate.Language, path *field.Path) []string {
	exprs := template.Exprs()
	if language == interpolate.Shell && slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return e.OuterFunction == expr.FuncQuote }) {
		hazards, err := interpolate.FindQuoteHazards(template)
		if err == nil {
			return hazards
		}
		c.invalidf(path, "the script cannot be parsed (%v), so quote() cannot be shown to be safe in it: mend it, or pass the value through env", err)
	}
	return make([]string, len(exprs))
}

// findExpandedVariable returns the first of the variables that the kubelet would expand in text.
func findExpandedVariable(text string, variables map[string]bool) string {
	template, _ := expr.ParseTemplate(text) // a mistake is reported by the check of the text
	return interpolate.FindExpandedVariable(template.EscapeForKubelet().ReplaceExprs(strconv.Itoa), variables)
}

// findVariablesWithValues returns the variables that hold text from an expression, directly or through another.
func findVariablesWithValues(env []corev1.EnvVar, scope *expr.Shape) map[string]bool {
	carriers := map[string]bool{}
	for _, variable := range env {
		template, _ := expr.ParseTemplate(variable.Value)
		holdsText := slices.ContainsFunc(template.Exprs(), func(e *expr.Expr) bool {
			typ, err := e.Check(scope)
			return err == nil && !expr.IsSafeInCode(typ) && e.OuterFunction != expr.FuncRaw
		})
		if variable.Name != "" && (holdsText || findExpandedVariable(variable.Value, carriers) != "") {
			carriers[variable.Name] = true
		}
	}
	return carriers
}
