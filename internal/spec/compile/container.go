package compile

import (
	"maps"
	"slices"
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

// checkContainer checks one container of some work: the stage's own, a step, an init container or a sidecar.
func (c *checker) checkContainer(
	work *v1alpha1.Work, container *v1alpha1.Container, path *field.Path, scope *expr.Shape,
) {
	if strings.TrimSpace(container.Image) == "" {
		c.required(path.Child("image"), "name the image to run")
	}
	movesFiles := kinds.MovesFiles(work)
	usesEntrypoint := container.Script == "" && len(container.Command) == 0
	if movesFiles && usesEntrypoint && container.ImagePullPolicy == corev1.PullNever {
		c.required(path.Child("command"), "inputs and outputs are moved by wrapping the command, "+
			"and that of an image which is never pulled cannot be looked up: give a command or a script")
	}
	checkLiteralOneOf(c, container.ImagePullPolicy, path.Child("imagePullPolicy"),
		corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	c.checkEnv(container.Env, path.Child("env"))
	c.checkVolumeMounts(container.VolumeMounts, path.Child("volumeMounts"))
	c.checkResources(container.Resources, path.Child("resources"))

	variablesWithValues := findVariablesWithValues(slices.Concat(patchedMainEnv(work.Pod), container.Env), scope)
	interpolate.WalkContainer(container, path, func(textPath *field.Path, text string, usage interpolate.Usage) string {
		if usage.Language == interpolate.NotCode {
			c.checkText(text, textPath, scope, nil)
		} else {
			c.checkCode(text, usage.Language, textPath, scope)
		}
		c.checkNoExpansionIntoCode(text, usage, variablesWithValues, textPath)
		if !movesFiles && readsOutputsVariable(text, usage) && !maySetOutputsVariable(container, work.Pod) {
			c.reportNoOutputsFolder(work, textPath)
		}
		return text
	})
}

func (c *checker) checkEnv(env []corev1.EnvVar, path *field.Path) {
	for i, variable := range env {
		if variable.Name == "" {
			c.required(path.Index(i).Child("name"), "give it a name")
		} else if !expr.HasExpr(variable.Name) && validation.IsRelaxedEnvVarName(variable.Name) != nil {
			c.invalidf(path.Index(i).Child("name"), "use printable ASCII characters other than =")
		}
		if variable.Value != "" && variable.ValueFrom != nil {
			c.invalidf(path.Index(i), "keep only one of value and valueFrom")
		}
	}
}

// standardResources lists the resources that have no prefix. Huge pages and extended resources have one.
var standardResources = []string{"cpu", "memory", "ephemeral-storage"}

func (c *checker) checkResources(resources v1alpha1.Resources, path *field.Path) {
	limits := c.checkQuantities(resources.Limits, path.Child("limits"))
	requests := c.checkQuantities(resources.Requests, path.Child("requests"))
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if limit, hasLimit := limits[name]; hasLimit && limit.Cmp(requests[name]) < 0 {
			c.invalidf(path.Child("requests", string(name)),
				"it is above the limit of %s: lower it, or raise the limit", limit.String())
		}
	}
}

// checkQuantities checks `limits` or `requests`, and returns the valid quantities that have no expressions.
func (c *checker) checkQuantities(
	quantities map[corev1.ResourceName]v1alpha1.Quantity, path *field.Path,
) corev1.ResourceList {
	parsed := corev1.ResourceList{}
	for _, resourceName := range slices.Sorted(maps.Keys(quantities)) {
		name, text := string(resourceName), string(quantities[resourceName])
		hasPrefix := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		if !hasPrefix && !slices.Contains(standardResources, name) {
			c.invalidf(path.Child(name), "unknown resource: %s", suggest.Advice(name, standardResources))
		}
		if expr.HasExpr(text) {
			continue
		}
		quantity, err := resource.ParseQuantity(text)
		if err != nil || quantity.Sign() < 0 {
			c.invalidf(path.Child(name), "%q is not a quantity: write one such as 250m, 64Mi or 2", text)
			continue
		}
		parsed[resourceName] = quantity
	}
	return parsed
}
