package compile

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkPodPatch checks what a patch shows by itself. The rest is checked when the pod is built.
func (c *checker) checkPodPatch(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	patch, computed, errs := podpatch.Read(value, path)
	c.errs = append(c.errs, errs...)
	c.checkSchedulingFields(&patch.Spec, path)
	for i, container := range patch.Spec.InitContainers {
		c.checkPatchedResources(container.Resources, path.Child("initContainers").Index(i).Child("resources"))
	}
	for i, container := range patch.Spec.Containers {
		c.checkPatchedResources(container.Resources, path.Child("containers").Index(i).Child("resources"))
	}

	checked := map[string]bool{}
	for at, container := range interpolate.Containers(&patch.Spec, path) {
		maps.Copy(checked, c.checkPatchedCode(container, at, scope))
	}
	for _, each := range computed {
		if checked[each.Path.String()] {
			continue
		}
		typ := c.checkText(each.Text, each.Path, scope, nil)
		if want := each.ExpectedType(typ); want != "" {
			c.invalidf(each.Path, "it is %s, but the field must be %s: convert it, and make it the whole string", expr.TypeWithArticle(typ), want)
		}
	}
}

// checkPatchedResources checks each name and quantity by itself, since a computed one reads as zero.
func (c *checker) checkPatchedResources(resources corev1.ResourceRequirements, path *field.Path) {
	check := func(list corev1.ResourceList, path *field.Path) {
		texts := map[corev1.ResourceName]v1alpha1.Quantity{}
		for name, quantity := range list {
			texts[name] = v1alpha1.Quantity(quantity.String())
		}
		c.checkQuantities(texts, path)
	}
	check(resources.Limits, path.Child("limits"))
	check(resources.Requests, path.Child("requests"))
}

// checkPatchedCode checks the strings of a patch's container that are code, or may be, and returns their paths.
func (c *checker) checkPatchedCode(container *v1alpha1.Container, path *field.Path, scope *expr.Shape) map[string]bool {
	checked, carriers := map[string]bool{}, findVariablesWithValues(container.Env, scope)
	// The command that takes these arguments stands elsewhere, and may be `sh -c`.
	blind := len(container.Command) == 0 && (container.Name == v1alpha1.MainContainer || expr.HasExpr(container.Name))
	interpolate.WalkContainer(container, path, func(at *field.Path, text string, use interpolate.Usage) string {
		switch {
		case use.Language != interpolate.NotCode:
			c.checkCode(text, use.Language, at, scope)
			c.checkNoExpansionIntoCode(text, use, carriers, at)
		case blind && strings.HasPrefix(at.String(), path.Child("args").String()):
			c.checkArgumentOfUnknownCommand(text, at, scope)
		default:
			return text
		}
		checked[at.String()] = true
		return text
	})
	return checked
}

func (c *checker) checkArgumentOfUnknownCommand(text string, path *field.Path, scope *expr.Shape) {
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	for _, e := range template.Exprs() {
		if typ, sound := c.checkExpression(e, path, scope); sound && !expr.IsSafeInCode(typ) && e.OuterFunction != expr.FuncRaw {
			c.invalidf(path, "%s would become code if the command is a shell: give the command in this patch too, or pass the value through env", e)
		}
	}
}

// findPatchedVariablesWithValues is findVariablesWithValues for a stage's container, with the variables that its own patch gives it.
func findPatchedVariablesWithValues(work *v1alpha1.Work, own *v1alpha1.Container, scope *expr.Shape) map[string]bool {
	var added []corev1.EnvVar
	if work.Pod != nil && work.Pod.Patch != nil {
		patch, _, _ := podpatch.Read(*work.Pod.Patch, nil) // its mistakes are reported by checkPodPatch
		for _, container := range patch.Spec.Containers {
			if container.Name == v1alpha1.MainContainer {
				added = append(added, container.Env...)
			}
		}
	}
	return findVariablesWithValues(slices.Concat(added, own.Env), scope)
}
