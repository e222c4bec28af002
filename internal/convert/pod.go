package convert

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/spec/kinds"
)

// patchOnlyFields lists Argo's fields that Windlass can set only through `pod.patch`, with their names in a pod's spec.
var patchOnlyFields = []struct{ argoField, podField string }{
	{"schedulerName", "schedulerName"},
	{"hostAliases", "hostAliases"},
	{"hostNetwork", "hostNetwork"},
	{"dnsPolicy", "dnsPolicy"},
	{"dnsConfig", "dnsConfig"},
	{"automountServiceAccountToken", "automountServiceAccountToken"},
	{"podResources", "resources"},
	{"resourceClaims", "resourceClaims"},
}

// applyPodSettings sets `pod` from the current template, if that runs a pod.
func (s scope) applyPodSettings(work *v1alpha1.Work) {
	node := s.template.node
	if !kinds.IsPod(work) {
		// Argo hands these down from a graph to the pods of its own steps.
		for _, key := range []string{"nodeSelector", "affinity", "tolerations"} {
			if s.template.isGraph() {
				s.log.Warnf(node.Get(key), "%s does not reach the templates that this one uses: set it on them", key)
			}
		}
		// The other settings mean nothing without a pod, so they are only marked as read.
		s.withoutFindings().convertPodSettings(node, nil)
		return
	}
	work.Pod = s.convertPodSettings(node, nil)
	if s.spec.Has("nodeSelector") {
		s.log.Warnf(node.Get("nodeSelector"),
			"this is added to the workflow's nodeSelector, where in Argo it takes its place")
	}
	if node.Has("sidecars") {
		s.log.WarnOnce(node.Get("sidecars"), "a sidecar starts before the main container "+
			"and is restarted if it ends, so its exit code does not fail the stage")
	}
}

// convertPodSettings converts the pod settings of a template or of a workflow. Either node may be nil.
// It returns nil if there are no settings.
func (s scope) convertPodSettings(template, workflow *source.Node) *v1alpha1.PodSettings {
	var pod v1alpha1.PodSettings
	either := func(key string) *source.Node { return cmp.Or(template.Get(key), workflow.Get(key).MarkRead()) }
	metadata := source.Merge(template.Get("metadata"), workflow.Get("podMetadata"))
	decodeWithTags(s, metadata.Get("labels"), &pod.Labels)
	decodeWithTags(s, metadata.Get("annotations"), &pod.Annotations)
	decodeWithTags(s, either("nodeSelector"), &pod.NodeSelector)
	decodeWithTags(s, either("affinity"), &pod.Affinity)
	decodeWithTags(s, either("tolerations"), &pod.Tolerations)
	decodeWithTags(s, either("securityContext"), &pod.SecurityContext)
	decodeWithTags(s, workflow.Get("imagePullSecrets"), &pod.ImagePullSecrets)
	priorityClass := cmp.Or(template.Get("priorityClassName"), workflow.Get("podPriorityClassName"))
	decodeWithTags(s, priorityClass, &pod.PriorityClassName)
	decodeWithTags(s, template.Get("serviceAccountName"), &pod.ServiceAccountName)
	if s.isLibrary() {
		// A library has no run of its own to hold the workflow's service account.
		decodeWithTags(s, either("serviceAccountName"), &pod.ServiceAccountName)
	}
	s.log.Warnf(either("executor").MarkRead(), "there is no executor, and a pod needs no rights of its own")
	s.log.Warnf(cmp.Or(template.Get("priority"), workflow.Get("podPriority")),
		"a pod's priority comes from its priorityClassName")
	pod.InitContainers = s.convertAuxiliaryContainers(template.Get("initContainers"))
	pod.Sidecars = s.convertAuxiliaryContainers(template.Get("sidecars"))
	pod.Patch = s.convertPatch(template, workflow)
	if reflect.ValueOf(pod).IsZero() {
		return nil
	}
	return &pod
}

// convertPatch joins `podSpecPatch` and the fields that only a patch can set into one `pod.patch`.
func (s scope) convertPatch(template, workflow *source.Node) *v1alpha1.Value {
	patch := s.patchFromFields(template, workflow)
	hasTwoPatches := workflow.Has("podSpecPatch") && template.Has("podSpecPatch")
	for _, node := range []*source.Node{workflow.Get("podSpecPatch"), template.Get("podSpecPatch")} {
		if strings.TrimSpace(node.Text()) == "" {
			continue
		}
		document := s.parseEmbedded(node)
		if document.root == nil && len(patch) == 0 && !hasTwoPatches {
			s.log.Warnf(node, "a patch that is computed as a whole must be JSON")
			return valueOf(document.masked.Fill(document.masked.Text).FromJSON().Typed())
		}
		if document.root == nil {
			s.log.Errorf(node, "a patch that is computed as a whole cannot be joined with the pod's other settings: "+
				"move them into it")
		}
		s.joinPatch(patch, document, template == nil)
	}
	if len(patch) == 0 {
		return nil
	}
	return valueOf(patch)
}

// patchFromFields returns a patch with the settings for which `pod` has no field of its own.
func (s scope) patchFromFields(template, workflow *source.Node) map[string]any {
	patch := map[string]any{}
	text := func(node *source.Node) any { return s.text(node).Argument() }
	for _, field := range patchOnlyFields {
		node := cmp.Or(template.Get(field.argoField), workflow.Get(field.argoField).MarkRead())
		if node == nil {
			continue
		}
		patch[field.podField] = node.Tree(text)
		if template != nil && workflow == nil && s.spec.Has(field.argoField) {
			s.log.Warnf(node, "%s is merged with the workflow's, where in Argo it takes its place", field.argoField)
		}
	}
	if volumes := template.Get("volumes"); volumes != nil {
		patch["volumes"] = volumes.Tree(text)
	}
	if claims := cmp.Or(template.Get("container"), template.Get("script")).Get("resources", "claims"); claims != nil {
		resources := map[string]any{"claims": claims.Tree(text)}
		patch["containers"] = []map[string]any{{"name": v1alpha1.MainContainer, "resources": resources}}
	}
	return patch
}

// joinPatch adds the fields of a podSpecPatch to a patch. It leaves out what is meant for Argo's own containers.
func (s scope) joinPatch(patch map[string]any, document embeddedYAML, isWorkflowPatch bool) {
	for key, node := range document.root.Fields() {
		value := node.Tree(document.scalar)
		if containers, isList := value.([]any); isList && (key == "containers" || key == "initContainers") {
			containers = s.withoutArgoContainers(containers, node)
			if len(containers) == 0 {
				continue
			}
			value = containers
			if isWorkflowPatch {
				s.log.Warnf(node,
					"the workflow's patch only fills in what a container leaves out, where in Argo it overrides it")
			}
		}
		if _, isSet := patch[key]; isSet {
			s.log.Errorf(node, "%s is set both by the patch and beside it: keep one", key)
		}
		patch[key] = value
	}
}

// withoutArgoContainers removes the containers `wait` and `init`, which only Argo's pods have.
func (s scope) withoutArgoContainers(containers []any, at *source.Node) []any {
	return slices.DeleteFunc(containers, func(entry any) bool {
		container, _ := entry.(map[string]any)
		if container["name"] != "wait" && container["name"] != "init" {
			return false
		}
		s.log.Warnf(at, "there is no container %s, so its part of the patch is left out", container["name"])
		return true
	})
}
