package resource

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Check returns the mistakes that a block shows before it is rendered, other than those within
// expressions. Its manifest must be a Document.
func Check(block *v1alpha1.Resource, path *field.Path) field.ErrorList {
	var c checker
	c.checkBlock(block, path)
	return c.errs
}

// checker passes over what is still to be computed, and so sees each block twice.
type checker struct {
	errs field.ErrorList
	// rendered is false while a string may still hold expressions.
	rendered bool
}

type tree = map[string]any

func decode(document v1alpha1.Value) (node any) {
	_ = json.Unmarshal(document.Raw, &node) // it is JSON, and its numbers are not looked at
	return node
}

func (c *checker) isComputed(node any) bool {
	text, _ := node.(string)
	return !c.rendered && expr.HasExpr(text)
}

// isSoleExpr reports whether a node is one expression, which may give any type.
func (c *checker) isSoleExpr(node any) bool { return c.isComputed(node) && isExpression(node.(string)) }

func (c *checker) refuse(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(format, args...)))
}

func (c *checker) require(present bool, path *field.Path, fix string) {
	if !present {
		c.errs = append(c.errs, field.Required(path, fix))
	}
}

// checkOneOf reports whether a value is known to be one of the choices.
func (c *checker) checkOneOf(value string, path *field.Path, choices ...string) bool {
	known := slices.Contains(choices, value)
	if !known && value != "" && !c.isComputed(value) {
		c.refuse(path, "%.63q is not supported: %s", value, suggest.Advice(value, choices))
	}
	return known
}

func (c *checker) checkBlock(block *v1alpha1.Resource, path *field.Path) {
	c.require(block.Action != "", path.Child("action"), "say what to do: create, apply, patch, delete or get")
	c.checkOneOf(string(block.PatchType), path.Child("patchType"), "strategic", "merge", "json")
	if c.checkOneOf(string(block.Action), path.Child("action"), "create", "apply", "patch", "delete", "get") {
		c.checkFieldsForAction(block, path)
	}
	if block.Target != nil {
		c.checkTarget(block.Target, path.Child("target"))
	}
	if block.Manifest != nil {
		c.checkManifest(block, path.Child("manifest"))
	}
}

func (c *checker) checkFieldsForAction(block *v1alpha1.Resource, path *field.Path) {
	action, hasManifest, hasTarget := block.Action, block.Manifest != nil, block.Target != nil
	makes := action == v1alpha1.ActionCreate || action == v1alpha1.ActionApply
	switch {
	case makes:
		c.require(hasManifest, path.Child("manifest"), "give the object to "+string(action))
		if hasTarget {
			c.refuse(path.Child("target"), "the manifest names what to %s: remove this", action)
		}
	case action == v1alpha1.ActionPatch:
		c.require(hasManifest, path.Child("manifest"), "give the patch")
		c.require(hasTarget || block.PatchType != v1alpha1.PatchJSON, path.Child("target"), "a JSON patch does not name its object: give apiVersion, kind and name")
	case hasManifest && hasTarget:
		c.refuse(path, "both manifest and target say what to %s: keep one", action)
	default:
		c.require(hasManifest || hasTarget, path.Child("target"), "say what to "+string(action)+": give apiVersion, kind, and name or selector")
	}
	if c.rendered { // where the action is computed, the fields below serve the actions that have a use for them
		return
	}
	if block.Owned && !makes {
		c.refuse(path.Child("owned"), "only what is created or applied can be owned: remove this")
	}
	if block.PatchType != "" && action != v1alpha1.ActionPatch {
		c.refuse(path.Child("patchType"), "this is for the action patch: remove it")
	}
	if action == v1alpha1.ActionDelete && block.SuccessCondition != nil {
		c.refuse(path.Child("successCondition"), "a delete succeeds once the object is gone: remove this")
	}
	if action == v1alpha1.ActionDelete && block.FailureCondition != nil {
		c.refuse(path.Child("failureCondition"), "a delete waits until the object is gone: remove this, and set a timeout")
	}
}

func (c *checker) checkTarget(target *v1alpha1.ResourceTarget, path *field.Path) {
	c.checkAddress(*target, path, path)
	c.require(target.Name != "" || target.Selector != "", path.Child("name"), "give a name, or a selector")
	if target.Name != "" && target.Selector != "" {
		c.refuse(path, "keep only one of name and selector")
	}
	if target.Selector == "" || c.isComputed(target.Selector) {
		return
	}
	if selector, err := labels.Parse(target.Selector); err != nil {
		c.refuse(path.Child("selector"), "it is not a label selector (%.200s): write one such as app=web,tier!=test", err)
	} else if selector.Empty() {
		c.refuse(path.Child("selector"), "it is blank, and would select everything: name a label")
	}
}

var (
	apiVersionPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$`)
	kindPattern       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// checkAddress checks the fields that make up an object's URL. The name and the namespace lie under meta.
func (c *checker) checkAddress(of v1alpha1.ResourceTarget, path, meta *field.Path) {
	check := func(text string, sound bool, path *field.Path, problem string) {
		if text != "" && !sound && !c.isComputed(text) {
			c.refuse(path, "%.100q %s", text, problem)
		}
	}
	c.require(of.APIVersion != "", path.Child("apiVersion"), "give one such as v1 or batch/v1")
	c.require(of.Kind != "", path.Child("kind"), "give one such as ConfigMap or Job")
	check(of.APIVersion, apiVersionPattern.MatchString(of.APIVersion), path.Child("apiVersion"), "is not an API version: write one such as v1 or batch/v1")
	check(of.Kind, kindPattern.MatchString(of.Kind), path.Child("kind"), "is not a kind: write one such as ConfigMap or Job")
	check(of.Namespace, validation.IsDNS1123Label(of.Namespace) == nil, meta.Child("namespace"), "cannot name a namespace: use lower-case letters, digits and dashes")
	check(of.Name, of.Name != "." && of.Name != ".." && !strings.ContainsAny(of.Name, "/%"), meta.Child("name"), "cannot name an object: give the name alone, with no / or %")
}

func (c *checker) checkManifest(block *v1alpha1.Resource, path *field.Path) {
	document := decode(*block.Manifest)
	c.checkKeys(document, path)
	operations, isList := document.([]any)
	object, isObject := document.(tree)
	patches := block.Action == v1alpha1.ActionPatch || c.isComputed(string(block.Action))
	switch {
	case c.isSoleExpr(document), isList && patches && c.isComputed(string(block.PatchType)):
	case isList && patches && block.PatchType == v1alpha1.PatchJSON:
		for i, operation := range operations {
			c.checkPatchOperation(operation, path.Index(i))
		}
	case block.Action == v1alpha1.ActionPatch && block.PatchType == v1alpha1.PatchJSON:
		c.refuse(path, "a JSON patch is a list: write entries such as {op: replace, path: /spec/replicas, value: 2}")
	case isList && patches:
		c.refuse(path, "a list is a JSON patch: set patchType to json")
	case !isObject:
		c.refuse(path, "it is not one object: write a map of fields, or its YAML text")
	case block.Target == nil:
		c.checkManifestIdentity(object, block.Action, path)
	}
}

func (c *checker) checkPatchOperation(node any, path *field.Path) {
	if c.isSoleExpr(node) {
		return
	}
	operation, _ := node.(tree)
	op, _ := operation["op"].(string)
	_, hasPath := operation["path"].(string)
	c.require(op != "", path.Child("op"), "give one such as add, replace or remove")
	c.checkOneOf(op, path.Child("op"), "add", "remove", "replace", "move", "copy", "test")
	c.require(hasPath, path.Child("path"), "give one such as /spec/replicas")
}

// checkManifestIdentity checks a manifest that must say which object it is.
func (c *checker) checkManifestIdentity(object tree, action v1alpha1.ResourceAction, path *field.Path) {
	meta, before := path.Child("metadata"), len(c.errs)
	identity := c.readIdentity(object, path)
	if len(c.errs) > before {
		return
	}
	if _, hasItems := object["items"]; hasItems && identity.Kind == "List" {
		c.refuse(path, "it is a List, but a stage acts on one object: loop over the items with forEach")
		return
	}
	c.checkAddress(identity, path, meta)
	metadata, _ := object["metadata"].(tree)
	switch generated := metadata["generateName"] != nil; {
	case identity.Name != "" || c.isSoleExpr(object["metadata"]):
	case action == v1alpha1.ActionCreate || c.isComputed(string(action)):
		c.require(generated, meta.Child("name"), "give a name, or a generateName")
	case action == v1alpha1.ActionApply:
		c.require(false, meta.Child("name"), "give a name; only create takes a generateName")
	default:
		c.require(false, meta.Child("name"), "give a name, or set target")
	}
}

// readIdentity reads the fields by which a manifest names its object.
func (c *checker) readIdentity(document any, path *field.Path) v1alpha1.ResourceTarget {
	text := func(object tree, key string, path *field.Path) string {
		value, isText := object[key].(string)
		if !isText && object[key] != nil {
			c.refuse(path.Child(key), "it must be a string: quote it, or convert it with string()")
		}
		return value
	}
	object, _ := document.(tree)
	metadata, _ := object["metadata"].(tree)
	return v1alpha1.ResourceTarget{
		APIVersion: text(object, "apiVersion", path), Kind: text(object, "kind", path),
		Namespace: text(metadata, "namespace", path.Child("metadata")), Name: text(metadata, "name", path.Child("metadata")),
	}
}

func (c *checker) checkKeys(node any, path *field.Path) {
	switch node := node.(type) {
	case []any:
		for i, entry := range node {
			c.checkKeys(entry, path.Index(i))
		}
	case tree:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if c.isComputed(key) {
				c.refuse(path.Child(key), `a key cannot hold an expression: compute the whole map, as in "${{ {params.key: 'value'} }}"`)
			}
			c.checkKeys(node[key], path.Child(key))
		}
	}
}
