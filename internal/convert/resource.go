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
		"create": v1alpha1.ActionCreate, "apply": v1alpha1.ActionApply, "replace": v1alpha1.ActionApply,
		"patch": v1alpha1.ActionPatch, "delete": v1alpha1.ActionDelete, "get": v1alpha1.ActionGet,
	}
	patchTypes = map[string]v1alpha1.PatchType{"strategic": v1alpha1.PatchStrategic, "merge": v1alpha1.PatchMerge, "json": v1alpha1.PatchJSON}
	shortNames = map[string]string{
		"cm": "configmap", "po": "pod", "svc": "service", "pvc": "persistentvolumeclaim", "sa": "serviceaccount", "ns": "namespace",
		"deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "cj": "cronjob", "ing": "ingress",
	}
	resourceVariable = translate.Name(translate.Any, "resource")
)

func (s scope) convertResource(node *source.Node) *v1alpha1.Resource {
	resource := &v1alpha1.Resource{Action: mapChoice(s.log, node.Get("action"), actions), Owned: node.Get("setOwnerReference").Bool()}
	switch node.Get("action").Text() {
	case "replace":
		s.log.Warnf(node.Get("action"), "this becomes a server-side apply, which creates what is absent and keeps the fields that others have set")
	case "patch":
		resource.PatchType = mapChoice(s.log, node.Get("mergeStrategy"), patchTypes)
	}
	node.Get("mergeStrategy")
	s.log.Errorf(node.Get("manifestFrom").MarkRead(), "a manifest cannot come from an artifact: pass it as a parameter, and write that as the whole manifest")
	if written := node.Get("manifest"); written != nil {
		resource.Manifest = s.convertManifest(written)
	}
	resource.Target = s.convertFlags(node.Get("flags"))
	if resource.Target != nil && resource.Action != v1alpha1.ActionPatch && resource.Manifest != nil {
		s.log.Errorf(node.Get("flags"), "the flags and the manifest both name an object: keep one")
	}
	conditions := func(written *source.Node, join func(...translate.Value) translate.Value) *v1alpha1.Condition {
		if written == nil {
			return nil
		}
		s.currentNode = written
		tests, err := translate.Requirements(resourceVariable, written.Text(), s)
		s.reportError(written, err)
		return toCondition(join(tests...))
	}
	resource.SuccessCondition, resource.FailureCondition = conditions(node.Get("successCondition"), translate.And), conditions(node.Get("failureCondition"), translate.Or)
	return resource
}

func (s scope) convertManifest(written *source.Node) *v1alpha1.Value {
	document := s.parseEmbedded(written)
	switch root := document.root; {
	case root == nil && strings.Contains(written.Text(), "\n---"):
		s.log.Errorf(written, "a manifest holds one object: give each a template")
		fallthrough
	case root == nil:
		return valueOf(document.masked.Fill(document.masked.Text).Typed())
	case root.IsMap() && strings.HasPrefix(root.Get("apiVersion").Text(), argoGroup) && root.Get("kind").Text() == argoWorkflow:
		document.root = s.convertChildWorkflow(root, written)
	}
	return valueOf(document.root.Tree(document.scalar))
}

// convertFlags reads the flags that Argo would give kubectl.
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
	switch {
	case kind == "" && *selector+*namespace != "", flags.NArg() > 2:
		s.log.Errorf(list, "the flags must name one kind, and then one name or a selector: put a namespace in the manifest")
		fallthrough
	case kind == "":
		return nil
	}
	found, known := kindOf(kind)
	if !known {
		s.log.Errorf(list, "the version of %s is not known: name the object in a manifest, with its apiVersion and kind", masked.Fill(kind).Template())
	}
	return &v1alpha1.ResourceTarget{
		APIVersion: found.GroupVersion().String(), Kind: found.Kind, Namespace: masked.Fill(*namespace).Template(),
		Name: masked.Fill(cmp.Or(name, flags.Arg(1))).Template(), Selector: masked.Fill(*selector).RawTemplate(),
	}
}

// kindOf finds what kubectl would take a word for, among Kubernetes' own kinds.
func kindOf(word string) (schema.GroupVersionKind, bool) {
	word, group, _ := strings.Cut(strings.ToLower(word), ".")
	word = cmp.Or(shortNames[word], word)
	if (word == "workflow" || word == "workflows" || word == "wf") && (group == "" || group+"/" == argoGroup) {
		return v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun), true
	}
	var found schema.GroupVersionKind
	for kind := range scheme.Scheme.AllKnownTypes() {
		plural, singular := meta.UnsafeGuessKindToResource(kind)
		if kind.Version == "v1" && (word == plural.Resource || word == singular.Resource) && (group == "" || group == kind.Group) && (found.Empty() || kind.Group < found.Group) {
			found = kind
		}
	}
	return found, !found.Empty()
}
