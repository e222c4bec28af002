package compile

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// checkPodSettings checks a pod block, which may be nil.
func (c *checker) checkPodSettings(pod *v1alpha1.PodSettings, path *field.Path, scope *expr.Shape) {
	if pod == nil {
		return
	}
	interpolate.WalkPod(pod, path, func(at *field.Path, text string, _ interpolate.Usage) string {
		c.checkText(text, at, scope, nil)
		return text
	})
	c.checkLabels(pod.Labels, path.Child("labels"))
	c.checkKeysNotReserved(pod.Labels, path.Child("labels"))
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		c.checkMetadataKey(strings.ToLower(key), path.Child("annotations", key)) // an annotation's prefix may have capitals
	}
	c.checkKeysNotReserved(pod.Annotations, path.Child("annotations"))
	c.checkSchedulingFields(&corev1.PodSpec{
		ServiceAccountName: pod.ServiceAccountName, PriorityClassName: pod.PriorityClassName, ImagePullSecrets: pod.ImagePullSecrets,
		NodeSelector: pod.NodeSelector, Affinity: pod.Affinity, Tolerations: pod.Tolerations,
	}, path)
	c.checkAuxiliaryContainers(pod, path, scope)
	if pod.Patch != nil {
		c.checkPodPatch(*pod.Patch, path.Child("patch"), scope)
	}
}

func (c *checker) checkMetadataKey(key string, path *field.Path) {
	if expr.HasExpr(key) {
		c.invalidf(path, "a key cannot hold an expression: write it out")
	} else if len(validation.IsQualifiedName(key)) > 0 {
		c.invalidf(path, "%q cannot be a key: use up to 63 letters, digits, dashes, dots and _, after an optional prefix such as example.com/",
			names.Truncate(key, 2*maxNameLength))
	}
}

func (c *checker) checkLabels(labels map[string]string, path *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		c.checkMetadataKey(key, path.Child(key))
		c.checkLiteralLabelValue(labels[key], path.Child(key))
	}
}

func (c *checker) checkKeysNotReserved(entries map[string]string, path *field.Path) {
	reserved := v1alpha1.GroupVersion.Group + "/"
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if strings.HasPrefix(key, reserved) {
			c.invalidf(path.Child(key), "keys under %s are reserved for Windlass: choose another prefix", reserved)
		}
	}
}

func (c *checker) checkLiteralLabelValue(value string, path *field.Path) {
	if !expr.HasExpr(value) {
		c.report(path, names.CheckLabelValue(value))
	}
}

func (c *checker) checkLiteralObjectName(name string, path *field.Path) {
	if !expr.HasExpr(name) {
		c.checkObjectName(name, path)
	}
}

func checkLiteralOneOf[T ~string](c *checker, value T, path *field.Path, allowed ...T) {
	if !expr.HasExpr(string(value)) {
		checkOneOf(c, value, path, allowed...)
	}
}

// checkSchedulingFields checks the literal values of the fields that both a pod block and a patch can set.
func (c *checker) checkSchedulingFields(spec *corev1.PodSpec, path *field.Path) {
	c.checkLiteralObjectName(spec.ServiceAccountName, path.Child("serviceAccountName"))
	c.checkLiteralObjectName(spec.PriorityClassName, path.Child("priorityClassName"))
	for i, secret := range spec.ImagePullSecrets {
		c.checkLiteralObjectName(secret.Name, path.Child("imagePullSecrets").Index(i).Child("name"))
	}
	c.checkLabels(spec.NodeSelector, path.Child("nodeSelector"))
	for i, toleration := range spec.Tolerations {
		at := path.Child("tolerations").Index(i)
		if toleration.Key != "" && !expr.HasExpr(toleration.Key) {
			c.checkMetadataKey(toleration.Key, at.Child("key"))
		}
		checkLiteralOneOf(c, toleration.Operator, at.Child("operator"),
			corev1.TolerationOpEqual, corev1.TolerationOpExists, corev1.TolerationOpLt, corev1.TolerationOpGt)
		checkLiteralOneOf(c, toleration.Effect, at.Child("effect"),
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
	}
	if spec.Affinity != nil {
		c.checkAffinity(spec.Affinity, path)
	}
}

// checkAffinity checks each selector, wherever in the affinity it stands.
func (c *checker) checkAffinity(affinity *corev1.Affinity, path *field.Path) {
	interpolate.WalkPod(&v1alpha1.PodSettings{Affinity: affinity}, path, func(at *field.Path, text string, _ interpolate.Usage) string {
		switch where := at.String(); {
		case expr.HasExpr(text):
		case strings.Contains(where, ".matchLabels."):
			_, key, _ := strings.Cut(where, ".matchLabels.")
			c.checkMetadataKey(key, at)
			c.checkLiteralLabelValue(text, at)
		case strings.HasSuffix(where, ".key"), strings.HasSuffix(where, ".topologyKey"):
			c.checkMetadataKey(text, at)
		case strings.HasSuffix(where, ".operator") && strings.Contains(where, ".nodeAffinity."):
			checkOneOf(c, text, at, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		case strings.HasSuffix(where, ".operator"):
			checkOneOf(c, text, at, "In", "NotIn", "Exists", "DoesNotExist")
		}
		return text
	})
}
