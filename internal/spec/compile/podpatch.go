package compile

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkPodPatch checks a `pod.patch` by itself. How it combines with the rest of the pod is checked at launch.
func (c *checker) checkPodPatch(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	patch, computedFields, errs := podpatch.Read(value, path)
	c.errs = append(c.errs, errs...)
	c.checkSchedulingFields(&patch.Spec, path)
	for i, container := range patch.Spec.InitContainers {
		c.checkPatchedResources(container.Resources, path.Child("initContainers").Index(i).Child("resources"))
	}
	for i, container := range patch.Spec.Containers {
		c.checkPatchedResources(container.Resources, path.Child("containers").Index(i).Child("resources"))
	}

	checkedPaths := map[string]bool{}
	for containerPath, container := range interpolate.Containers(&patch.Spec, path) {
		maps.Copy(checkedPaths, c.checkPatchedCode(container, containerPath, scope))
	}
	for _, computed := range computedFields {
		if checkedPaths[computed.Path.String()] {
			continue
		}
		typ := c.checkText(computed.Text, computed.Path, scope, nil)
		if expected := computed.ExpectedType(typ); expected != "" {
			c.invalidf(computed.Path, "it is %s, but the field must be %s: convert it, and make it the whole string",
				expr.TypeWithArticle(typ), expected)
		}
	}
}

// checkPatchedResources checks each resource's name and quantity. It does not compare requests with limits, because
// podpatch.Read gives zero for a quantity that is computed.
func (c *checker) checkPatchedResources(resources corev1.ResourceRequirements, path *field.Path) {
	check := func(list corev1.ResourceList, listPath *field.Path) {
		quantities := map[corev1.ResourceName]v1alpha1.Quantity{}
		for name, quantity := range list {
			quantities[name] = v1alpha1.Quantity(quantity.String())
		}
		c.checkQuantities(quantities, listPath)
	}
	check(resources.Limits, path.Child("limits"))
	check(resources.Requests, path.Child("requests"))
}

// checkPatchedCode checks the strings of a patch's container that are code, or may be. It returns their paths.
func (c *checker) checkPatchedCode(container *v1alpha1.Container, path *field.Path, scope *expr.Shape) map[string]bool {
	checkedPaths := map[string]bool{}
	variablesWithValues := findVariablesWithValues(container.Env, scope)
	// If the patch gives the main container arguments but no command, the command is somewhere else and may be `sh -c`.
	mayBeMain := container.Name == v1alpha1.MainContainer || expr.HasExpr(container.Name)
	isCommandUnknown := mayBeMain && len(container.Command) == 0
	interpolate.WalkContainer(container, path, func(textPath *field.Path, text string, usage interpolate.Usage) string {
		switch {
		case usage.Language != interpolate.NotCode:
			c.checkCode(text, usage.Language, textPath, scope)
			c.checkNoExpansionIntoCode(text, usage, variablesWithValues, textPath)
		case isCommandUnknown && strings.HasPrefix(textPath.String(), path.Child("args").String()):
			c.checkArgumentOfUnknownCommand(text, textPath, scope)
		default:
			return text
		}
		checkedPaths[textPath.String()] = true
		return text
	})
	return checkedPaths
}

func (c *checker) checkArgumentOfUnknownCommand(text string, path *field.Path, scope *expr.Shape) {
	template, err := expr.ParseTemplate(text)
	c.report(path, err)
	for _, e := range template.Exprs() {
		typ, isValid := c.checkExpression(e, path, scope)
		if typ == v1alpha1.TypeArtifact {
			c.reportArtifactAsText(path)
		} else if isValid && mayInjectCode(e, typ) {
			c.invalidf(path, "%s would become code if the command is a shell: give the command in this patch too, "+
				"or pass the value through env", e)
		}
	}
}

// patchedMainEnv returns the variables that the patch in a `pod` block gives to the main container. pod may be nil.
func patchedMainEnv(pod *v1alpha1.PodSettings) []corev1.EnvVar {
	if pod == nil || pod.Patch == nil {
		return nil
	}
	var env []corev1.EnvVar
	patch, _, _ := podpatch.Read(*pod.Patch, nil) // checkPodPatch reports any errors.
	for _, container := range patch.Spec.Containers {
		if container.Name == v1alpha1.MainContainer {
			env = append(env, container.Env...)
		}
	}
	return env
}
