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

// podPatch checks what a patch shows by itself. The rest is checked when the pod is built.
func (c *checker) podPatch(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	patch, computed, errs := podpatch.Read(value, path)
	c.errs = append(c.errs, errs...)
	c.placement(&patch.Spec, path)
	for i, container := range patch.Spec.InitContainers {
		c.patchedResources(container.Resources, path.Child("initContainers").Index(i).Child("resources"))
	}
	for i, container := range patch.Spec.Containers {
		c.patchedResources(container.Resources, path.Child("containers").Index(i).Child("resources"))
	}

	checked := map[string]bool{}
	for at, container := range interpolate.Containers(&patch.Spec, path) {
		maps.Copy(checked, c.patchedCode(container, at, scope))
	}
	for _, each := range computed {
		if checked[each.Path.String()] {
			continue
		}
		typ := c.text(each.Text, each.Path, scope, nil)
		if want := each.Misfit(typ); want != "" {
			c.invalidf(each.Path, "it is %s, but the field must be %s: convert it, and make it the whole string", expr.Article(typ), want)
		}
	}
}

// patchedResources checks each name and quantity by itself, since a computed one reads as zero.
func (c *checker) patchedResources(resources corev1.ResourceRequirements, path *field.Path) {
	check := func(list corev1.ResourceList, path *field.Path) {
		texts := map[corev1.ResourceName]v1alpha1.Quantity{}
		for name, quantity := range list {
			texts[name] = v1alpha1.Quantity(quantity.String())
		}
		c.quantities(texts, path)
	}
	check(resources.Limits, path.Child("limits"))
	check(resources.Requests, path.Child("requests"))
}

// patchedCode checks the strings of a patch's container that are code, or may be, and returns their paths.
func (c *checker) patchedCode(container *v1alpha1.Container, path *field.Path, scope *expr.Shape) map[string]bool {
	checked, carriers := map[string]bool{}, valueCarriers(container.Env, scope)
	// The command that takes these arguments stands elsewhere, and may be `sh -c`.
	blind := len(container.Command) == 0 && (container.Name == v1alpha1.MainContainer || expr.HasExpr(container.Name))
	interpolate.Walk(container, path, func(at *field.Path, text string, use interpolate.Use) string {
		switch {
		case use.Language != interpolate.Data:
			c.code(text, use.Language, at, scope)
			c.unpasted(text, use, carriers, at)
		case blind && strings.HasPrefix(at.String(), path.Child("args").String()):
			c.blindArgument(text, at, scope)
		default:
			return text
		}
		checked[at.String()] = true
		return text
	})
	return checked
}

func (c *checker) blindArgument(text string, path *field.Path, scope *expr.Shape) {
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	for _, e := range template.Exprs() {
		if typ, sound := c.expression(e, path, scope); sound && !expr.Harmless(typ) && e.Wrapper != expr.Raw {
			c.invalidf(path, "%s would become code if the command is a shell: give the command in this patch too, or pass the value through env", e)
		}
	}
}

// patchedCarriers is valueCarriers for a stage's container, with the variables that its own patch gives it.
func patchedCarriers(work *v1alpha1.Work, own *v1alpha1.Container, scope *expr.Shape) map[string]bool {
	var added []corev1.EnvVar
	if work.Pod != nil && work.Pod.Patch != nil {
		patch, _, _ := podpatch.Read(*work.Pod.Patch, nil) // its mistakes are reported by podPatch
		for _, container := range patch.Spec.Containers {
			if container.Name == v1alpha1.MainContainer {
				added = append(added, container.Env...)
			}
		}
	}
	return valueCarriers(slices.Concat(added, own.Env), scope)
}
