package convert

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// patchOnlyFields maps the fields that only a patch can set to those of a pod's spec.
var patchOnlyFields = [][2]string{
	{"schedulerName", "schedulerName"}, {"hostAliases", "hostAliases"}, {"hostNetwork", "hostNetwork"}, {"dnsPolicy", "dnsPolicy"}, {"dnsConfig", "dnsConfig"},
	{"automountServiceAccountToken", "automountServiceAccountToken"}, {"podResources", "resources"}, {"resourceClaims", "resourceClaims"},
}

// applyPodSettings gives the scope's template its pod block.
func (s scope) applyPodSettings(work *v1alpha1.Work) {
	node := s.template.node
	if !work.IsPod() {
		// Argo hands these down from a graph to the pods of its own steps.
		for _, key := range []string{"nodeSelector", "affinity", "tolerations"} {
			if s.template.isGraph() {
				s.log.Warnf(node.Get(key), "%s does not reach the templates that this one uses: set it on them", key)
			}
		}
		quiet := *s.inputObject
		quiet.log, s.inputObject = &source.Log{}, &quiet
		s.convertPodSettings(node, nil) // the rest means nothing without a pod
		return
	}
	work.Pod = s.convertPodSettings(node, nil)
	if s.spec.Has("nodeSelector") {
		s.log.Warnf(node.Get("nodeSelector"), "this is added to the workflow's nodeSelector, where in Argo it takes its place")
	}
	if node.Has("sidecars") {
		s.log.WarnOnce(node.Get("sidecars"), "a sidecar starts before the main container and is restarted if it ends, so its exit code does not fail the stage")
	}
}

// convertPodSettings converts what a template and a workflow say of a pod. Either may be nil.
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
	decodeWithTags(s, cmp.Or(template.Get("priorityClassName"), workflow.Get("podPriorityClassName")), &pod.PriorityClassName)
	if decodeWithTags(s, template.Get("serviceAccountName"), &pod.ServiceAccountName); s.isLibrary() {
		decodeWithTags(s, either("serviceAccountName"), &pod.ServiceAccountName)
	}
	s.log.Warnf(either("executor").MarkRead(), "there is no executor, and a pod needs no rights of its own")
	s.log.Warnf(cmp.Or(template.Get("priority"), workflow.Get("podPriority")), "a pod's priority comes from its priorityClassName")
	pod.InitContainers, pod.Sidecars = s.convertAuxiliaryContainers(template.Get("initContainers")), s.convertAuxiliaryContainers(template.Get("sidecars"))
	pod.Patch = s.convertPatch(template, workflow)
	if reflect.ValueOf(pod).IsZero() {
		return nil
	}
	return &pod
}

func (s scope) convertPatch(template, workflow *source.Node) *v1alpha1.Value {
	patch := map[string]any{}
	text := func(node *source.Node) any { return s.text(node).Argument() }
	for _, pair := range patchOnlyFields {
		if node := cmp.Or(template.Get(pair[0]), workflow.Get(pair[0]).MarkRead()); node != nil {
			if patch[pair[1]] = node.Tree(text); template != nil && workflow == nil && s.spec.Has(pair[0]) {
				s.log.Warnf(node, "%s is merged with the workflow's, where in Argo it takes its place", pair[0])
			}
		}
	}
	if volumes := template.Get("volumes"); volumes != nil {
		patch["volumes"] = volumes.Tree(text)
	}
	if claims := cmp.Or(template.Get("container"), template.Get("script")).Get("resources", "claims"); claims != nil {
		patch["containers"] = []map[string]any{{"name": v1alpha1.MainContainer, "resources": map[string]any{"claims": claims.Tree(text)}}}
	}
	for _, written := range []*source.Node{workflow.Get("podSpecPatch"), template.Get("podSpecPatch")} {
		if strings.TrimSpace(written.Text()) == "" {
			continue
		}
		document := s.parseEmbedded(written)
		if document.root == nil && len(patch) == 0 && (!workflow.Has("podSpecPatch") || !template.Has("podSpecPatch")) {
			s.log.Warnf(written, "a patch that is computed as a whole must be JSON")
			return valueOf(document.masked.Fill(document.masked.Text).FromJSON().Typed())
		}
		if document.root == nil {
			s.log.Errorf(written, "a patch that is computed as a whole cannot be joined with the pod's other settings: move them into it")
		}
		s.joinPatch(patch, document, template == nil)
	}
	if len(patch) == 0 {
		return nil
	}
	return valueOf(patch)
}

func (s scope) joinPatch(patch map[string]any, document embeddedYAML, isDefault bool) {
	for key, node := range document.root.Fields() {
		value := node.Tree(document.scalar)
		if entries, isList := value.([]any); isList && (key == "containers" || key == "initContainers") {
			entries = slices.DeleteFunc(entries, func(entry any) bool {
				container, _ := entry.(map[string]any)
				if container["name"] != "wait" && container["name"] != "init" {
					return false
				}
				s.log.Warnf(node, "there is no container %s, so its part of the patch is left out", container["name"])
				return true
			})
			if value = entries; len(entries) == 0 {
				continue
			}
			if isDefault {
				s.log.Warnf(node, "the workflow's patch only fills in what a container leaves out, where in Argo it overrides it")
			}
		}
		if _, taken := patch[key]; taken {
			s.log.Errorf(node, "%s is set both by the patch and beside it: keep one", key)
		}
		patch[key] = value
	}
}

// embeddedYAML is YAML within a string, in which tags may stand.
type embeddedYAML struct {
	*converter
	masked translate.Masked
	// root is nil if the tags give it its structure, so that it can be read only in a run.
	root *source.Node
}

func (s scope) parseEmbedded(node *source.Node) (document embeddedYAML) {
	var err error
	s.currentNode, document.converter = node, s.converter
	document.masked, err = translate.Mask(node.Text(), s)
	s.reportError(node, err)
	root, err := source.ParseEmbedded(document.masked.Text, node)
	switch {
	case err != nil && !document.masked.HasTags(document.masked.Text):
		s.log.Errorf(node, "%s: %v", node.Key, err)
	case err == nil && (root.IsMap() || root.IsList()) && !document.computesKeys(root):
		document.root = root
	}
	return document
}

func (e embeddedYAML) computesKeys(node *source.Node) bool {
	if node.IsList() {
		return slices.ContainsFunc(node.Items(), e.computesKeys)
	}
	return slices.ContainsFunc(node.Keys(), func(key string) bool { return e.masked.HasTags(key) || e.computesKeys(node.Get(key)) })
}

// alwaysText holds the fields that could not take a number.
var alwaysText = []string{"name", "generateName", "namespace", "uid", "image", "value", "kind", "apiVersion", "cpu", "memory", "storage"}

// scalar gives what stands for a string. A tag without quotes is whatever YAML would make of its value.
func (e embeddedYAML) scalar(node *source.Node) any {
	value := e.masked.Fill(e.textWithImageReplaced(node))
	if node.Plain && e.masked.IsTag(node.Text()) && !slices.Contains(alwaysText, node.Key) {
		return value.AsYAMLScalar().Typed()
	}
	return value.Argument()
}
