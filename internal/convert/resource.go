package convert

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

var (
	actions = map[string]v1alpha1.ResourceAction{
		"create":  v1alpha1.ActionCreate,
		"apply":   v1alpha1.ActionApply,
		"replace": v1alpha1.ActionApply,
		"patch":   v1alpha1.ActionPatch,
		"delete":  v1alpha1.ActionDelete,
		"get":     v1alpha1.ActionGet,
	}
	patchTypes = map[string]v1alpha1.PatchType{
		"strategic": v1alpha1.PatchStrategic,
		"merge":     v1alpha1.PatchMerge,
		"json":      v1alpha1.PatchJSON,
	}
	// shortNames holds kubectl's abbreviations of common kinds.
	shortNames = map[string]string{
		"cm": "configmap", "po": "pod", "svc": "service", "pvc": "persistentvolumeclaim", "sa": "serviceaccount",
		"ns": "namespace", "deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "cj": "cronjob",
		"ing": "ingress",
	}
	resourceVariable = translate.Name(translate.Any, "resource")
)

// convertResource converts a `resource` template.
func (s scope) convertResource(node *source.Node) *v1alpha1.Resource {
	resource := &v1alpha1.Resource{
		Action: mapChoice(s.log, node.Get("action"), actions),
		Owned:  node.Get("setOwnerReference").Bool(),
	}
	switch node.Get("action").Text() {
	case "replace":
		s.log.Warnf(node.Get("action"), "this becomes a server-side apply, "+
			"which creates what is absent and keeps the fields that others have set")
	case "patch":
		resource.PatchType = mapChoice(s.log, node.Get("mergeStrategy"), patchTypes)
	}
	node.Get("mergeStrategy")
	s.log.Errorf(node.Get("manifestFrom").MarkRead(),
		"a manifest cannot come from an artifact: pass it as a parameter, and write that as the whole manifest")
	if manifest := node.Get("manifest"); manifest != nil {
		resource.Manifest = s.convertManifest(manifest)
	}
	resource.Target = s.convertFlags(node.Get("flags"))
	if resource.Target != nil && resource.Action != v1alpha1.ActionPatch && resource.Manifest != nil {
		s.log.Errorf(node.Get("flags"), "the flags and the manifest both name an object: keep one")
	}
	// In Argo, all the requirements of a success condition must hold, but one of a failure condition is enough.
	resource.SuccessCondition = s.convertResourceCondition(node.Get("successCondition"), translate.And)
	resource.FailureCondition = s.convertResourceCondition(node.Get("failureCondition"), translate.Or)
	return resource
}

func (s scope) convertResourceCondition(
	node *source.Node, join func(...translate.Value) translate.Value,
) *v1alpha1.Condition {
	if node == nil {
		return nil
	}
	s.currentNode = node
	requirements, err := translate.Requirements(resourceVariable, node.Text(), s)
	s.reportError(node, err)
	return toCondition(join(requirements...))
}

// convertManifest converts a manifest to an object. If tags give the manifest its structure, it stays text.
func (s scope) convertManifest(manifest *source.Node) *v1alpha1.Value {
	document := s.parseEmbedded(manifest)
	root := document.root
	if root == nil {
		if strings.Contains(manifest.Text(), "\n---") {
			s.log.Errorf(manifest, "a manifest holds one object: give each a template")
		}
		return valueOf(document.masked.Fill(document.masked.Text).Typed())
	}
	isArgoObject := root.IsMap() && strings.HasPrefix(root.Get("apiVersion").Text(), argoGroup)
	if isArgoObject && root.Get("kind").Text() == argoWorkflow {
		root = s.convertChildWorkflow(root, manifest)
	}
	return valueOf(root.Tree(document.scalar))
}

// convertFlags converts the flags that Argo would give to kubectl. It returns nil if they name no object.
func (s scope) convertFlags(list *source.Node) *v1alpha1.ResourceTarget {
	var words []string
	for _, word := range list.Items() {
		words = append(words, word.Text())
	}
	s.currentNode = list
	masked, err := translate.Mask(strings.Join(words, "\x00"), s)
	s.reportError(list, err)
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	selector, namespace := flags.StringP("selector", "l", "", ""), flags.StringP("namespace", "n", "", "")
	for _, harmless := range []string{"ignore-not-found", "server-side", "force-conflicts", "validate", "wait"} {
		flags.String(harmless, "", "")
		flags.Lookup(harmless).NoOptDefVal = "true"
	}
	if err := flags.Parse(strings.FieldsFunc(masked.Text, func(char rune) bool { return char == 0 })); err != nil {
		s.log.Errorf(list, "the flags have no counterpart (%v): run kubectl in a container", err)
	}
	for _, left := range []string{"validate", "wait"} {
		if flags.Changed(left) {
			s.log.Warnf(list, "--%s is left out", left)
		}
	}
	kind, name, _ := strings.Cut(flags.Arg(0), "/")
	hasFilterWithoutKind := kind == "" && (*selector != "" || *namespace != "")
	if hasFilterWithoutKind || flags.NArg() > 2 {
		s.log.Errorf(list,
			"the flags must name one kind, and then one name or a selector: put a namespace in the manifest")
		return nil
	}
	if kind == "" {
		return nil
	}
	found, known := kindOf(kind)
	if !known {
		s.log.Errorf(list,
			"the version of %s is not known: name the object in a manifest, with its apiVersion and kind",
			masked.Fill(kind).Template())
	}
	return &v1alpha1.ResourceTarget{
		APIVersion: found.GroupVersion().String(),
		Kind:       found.Kind,
		Namespace:  masked.Fill(*namespace).Template(),
		Name:       masked.Fill(cmp.Or(name, flags.Arg(1))).Template(),
		Selector:   masked.Fill(*selector).RawTemplate(),
	}
}

// kindOf returns the built-in kind that kubectl would take a word such as `pods` or `deploy.apps` to mean.
// Argo's Workflow becomes a WorkflowRun.
func kindOf(word string) (schema.GroupVersionKind, bool) {
	word, group, _ := strings.Cut(strings.ToLower(word), ".")
	word = cmp.Or(shortNames[word], word)
	if (word == "workflow" || word == "workflows" || word == "wf") && (group == "" || group+"/" == argoGroup) {
		return v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun), true
	}
	var found schema.GroupVersionKind
	for kind := range scheme.Scheme.AllKnownTypes() {
		plural, singular := meta.UnsafeGuessKindToResource(kind)
		nameMatches := word == plural.Resource || word == singular.Resource
		groupMatches := group == "" || group == kind.Group
		// If several groups have the kind, the first in alphabetical order wins, and so the core group does.
		if kind.Version == "v1" && nameMatches && groupMatches && (found.Empty() || kind.Group < found.Group) {
			found = kind
		}
	}
	return found, !found.Empty()
}
