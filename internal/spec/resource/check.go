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
	"windlass.dev/windlass/internal/spec/strictjson"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Check returns the mistakes in a block that can be found before it is rendered. It does not check the expressions
// themselves. The block's manifest must be the result of ParseManifest.
func Check(block *v1alpha1.Resource, path *field.Path) field.ErrorList {
	var c checker
	c.checkBlock(block, path)
	return c.errs
}

// checker collects the errors in one block. Each block is checked twice: at admission, which skips the fields that
// have expressions, and again after rendering.
type checker struct {
	errs field.ErrorList
	// rendered is false at admission, when a string may still hold expressions.
	rendered bool
}

// decodeJSON decodes a manifest for inspection. It may round numbers, which no check looks at.
func decodeJSON(manifest v1alpha1.Value) any {
	var node any
	_ = json.Unmarshal(manifest.Raw, &node) // A Value is always valid JSON.
	return node
}

// isComputed reports whether a node is a string with expressions that have not been rendered yet.
func (c *checker) isComputed(node any) bool {
	text, _ := node.(string)
	return !c.rendered && expr.HasExpr(text)
}

// isSoleExpr reports whether a node is one unrendered expression, which may give a value of any type.
func (c *checker) isSoleExpr(node any) bool {
	return c.isComputed(node) && isOneExpression(node.(string))
}

func (c *checker) invalidf(path *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(format, args...)))
}

// require reports the field at path as missing unless isPresent is true.
func (c *checker) require(isPresent bool, path *field.Path, advice string) {
	if !isPresent {
		c.errs = append(c.errs, field.Required(path, advice))
	}
}

// checkOneOf refuses a literal value that is not among the choices. It reports whether the value is among them.
func (c *checker) checkOneOf(value string, path *field.Path, choices ...string) bool {
	isChoice := slices.Contains(choices, value)
	if !isChoice && value != "" && !c.isComputed(value) {
		c.invalidf(path, "%.63q is not supported: %s", value, suggest.Advice(value, choices))
	}
	return isChoice
}

func (c *checker) checkBlock(block *v1alpha1.Resource, path *field.Path) {
	c.require(block.Action != "", path.Child("action"), "say what to do: create, apply, patch, delete or get")
	c.checkOneOf(string(block.PatchType), path.Child("patchType"), "strategic", "merge", "json")
	isActionKnown := c.checkOneOf(string(block.Action), path.Child("action"),
		"create", "apply", "patch", "delete", "get")
	if isActionKnown {
		c.checkRequiredFields(block, path)
	}
	// A block whose action is computed may have the fields of several actions, so this is not repeated after rendering.
	if isActionKnown && !c.rendered {
		c.checkUnusedFields(block, path)
	}
	if block.Target != nil {
		c.checkTarget(block.Target, path.Child("target"))
	}
	if block.Manifest != nil {
		c.checkManifest(block, path.Child("manifest"))
	}
}

func mayCreate(action v1alpha1.ResourceAction) bool {
	return action == v1alpha1.ActionCreate || action == v1alpha1.ActionApply
}

// checkRequiredFields checks that the block has the manifest or the target that its action needs.
func (c *checker) checkRequiredFields(block *v1alpha1.Resource, path *field.Path) {
	action := block.Action
	hasManifest, hasTarget := block.Manifest != nil, block.Target != nil
	switch {
	case mayCreate(action):
		c.require(hasManifest, path.Child("manifest"), "give the object to "+string(action))
		if hasTarget {
			c.invalidf(path.Child("target"), "the manifest names what to %s: remove this", action)
		}
	case action == v1alpha1.ActionPatch:
		c.require(hasManifest, path.Child("manifest"), "give the patch")
		c.require(hasTarget || block.PatchType != v1alpha1.PatchJSON, path.Child("target"),
			"a JSON patch does not name its object: give apiVersion, kind and name")
	case hasManifest && hasTarget:
		c.invalidf(path, "both manifest and target say what to %s: keep one", action)
	default:
		c.require(hasManifest || hasTarget, path.Child("target"),
			"say what to "+string(action)+": give apiVersion, kind, and name or selector")
	}
}

// checkUnusedFields refuses the fields that the block's action would ignore.
func (c *checker) checkUnusedFields(block *v1alpha1.Resource, path *field.Path) {
	if block.Owned && !mayCreate(block.Action) {
		c.invalidf(path.Child("owned"), "only what is created or applied can be owned: remove this")
	}
	if block.PatchType != "" && block.Action != v1alpha1.ActionPatch {
		c.invalidf(path.Child("patchType"), "this is for the action patch: remove it")
	}
	if block.Action == v1alpha1.ActionDelete && block.SuccessCondition != nil {
		c.invalidf(path.Child("successCondition"), "a delete succeeds once the object is gone: remove this")
	}
	if block.Action == v1alpha1.ActionDelete && block.FailureCondition != nil {
		c.invalidf(path.Child("failureCondition"),
			"a delete waits until the object is gone: remove this, and set a timeout")
	}
}

func (c *checker) checkTarget(target *v1alpha1.ResourceTarget, path *field.Path) {
	c.checkAddress(*target, path, path)
	c.require(target.Name != "" || target.Selector != "", path.Child("name"), "give a name, or a selector")
	if target.Name != "" && target.Selector != "" {
		c.invalidf(path, "keep only one of name and selector")
	}
	if target.Selector == "" || c.isComputed(target.Selector) {
		return
	}
	selector, err := labels.Parse(target.Selector)
	if err != nil {
		c.invalidf(path.Child("selector"),
			"it is not a label selector (%.200s): write one such as app=web,tier!=test", err)
	} else if selector.Empty() {
		c.invalidf(path.Child("selector"), "it is blank, and would select everything: name a label")
	}
}

var (
	apiVersionPattern = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$`)
	kindPattern       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
)

// checkAddress checks the fields that make up an object's URL in the API. The apiVersion and the kind are under path,
// and the name and the namespace under metadataPath.
func (c *checker) checkAddress(target v1alpha1.ResourceTarget, path, metadataPath *field.Path) {
	check := func(text string, isValid bool, path *field.Path, problem string) {
		if text != "" && !isValid && !c.isComputed(text) {
			c.invalidf(path, "%.100q %s", text, problem)
		}
	}
	c.require(target.APIVersion != "", path.Child("apiVersion"), "give one such as v1 or batch/v1")
	c.require(target.Kind != "", path.Child("kind"), "give one such as ConfigMap or Job")
	check(target.APIVersion, apiVersionPattern.MatchString(target.APIVersion), path.Child("apiVersion"),
		"is not an API version: write one such as v1 or batch/v1")
	check(target.Kind, kindPattern.MatchString(target.Kind), path.Child("kind"),
		"is not a kind: write one such as ConfigMap or Job")
	check(target.Namespace, validation.IsDNS1123Label(target.Namespace) == nil, metadataPath.Child("namespace"),
		"cannot name a namespace: use lower-case letters, digits and dashes")
	isPathSegment := target.Name != "." && target.Name != ".." && !strings.ContainsAny(target.Name, "/%")
	check(target.Name, isPathSegment, metadataPath.Child("name"),
		"cannot name an object: give the name alone, with no / or %")
}

func (c *checker) checkManifest(block *v1alpha1.Resource, path *field.Path) {
	document := decodeJSON(*block.Manifest)
	c.checkKeys(document, path)
	operations, isList := document.([]any)
	object, isObject := document.(strictjson.Tree)
	mayBePatch := block.Action == v1alpha1.ActionPatch || c.isComputed(string(block.Action))
	switch {
	case c.isSoleExpr(document), isList && mayBePatch && c.isComputed(string(block.PatchType)):
		// Nothing more is known until the block is rendered.
	case isList && mayBePatch && block.PatchType == v1alpha1.PatchJSON:
		for i, operation := range operations {
			c.checkPatchOperation(operation, path.Index(i))
		}
	case block.Action == v1alpha1.ActionPatch && block.PatchType == v1alpha1.PatchJSON:
		c.invalidf(path, "a JSON patch is a list: write entries such as {op: replace, path: /spec/replicas, value: 2}")
	case isList && mayBePatch:
		c.invalidf(path, "a list is a JSON patch: set patchType to json")
	case !isObject:
		c.invalidf(path, "it is not one object: write a map of fields, or its YAML text")
	case block.Target == nil:
		c.checkManifestIdentity(object, block.Action, path)
	}
}

// checkPatchOperation checks one entry of a JSON patch.
func (c *checker) checkPatchOperation(node any, path *field.Path) {
	if c.isSoleExpr(node) {
		return
	}
	operation, _ := node.(strictjson.Tree)
	op, _ := operation["op"].(string)
	_, hasPath := operation["path"].(string)
	c.require(op != "", path.Child("op"), "give one such as add, replace or remove")
	c.checkOneOf(op, path.Child("op"), "add", "remove", "replace", "move", "copy", "test")
	c.require(hasPath, path.Child("path"), "give one such as /spec/replicas")
}

// checkManifestIdentity checks that a manifest says which object it is. It must, when the block has no target.
func (c *checker) checkManifestIdentity(object strictjson.Tree, action v1alpha1.ResourceAction, path *field.Path) {
	errorsBefore := len(c.errs)
	identity := c.readIdentity(object, path)
	if len(c.errs) > errorsBefore {
		return
	}
	if _, hasItems := object["items"]; hasItems && identity.Kind == "List" {
		c.invalidf(path, "it is a List, but a stage acts on one object: loop over the items with forEach")
		return
	}
	c.checkAddress(identity, path, path.Child("metadata"))
	if identity.Name != "" || c.isSoleExpr(object["metadata"]) {
		return
	}
	metadata, _ := object["metadata"].(strictjson.Tree)
	namePath := path.Child("metadata", "name")
	switch {
	case action == v1alpha1.ActionCreate || c.isComputed(string(action)):
		c.require(metadata["generateName"] != nil, namePath, "give a name, or a generateName")
	case action == v1alpha1.ActionApply:
		c.require(false, namePath, "give a name; only create takes a generateName")
	default:
		c.require(false, namePath, "give a name, or set target")
	}
}

// readIdentity returns a manifest's apiVersion, kind, namespace and name, and reports any that is not a string.
func (c *checker) readIdentity(document any, path *field.Path) v1alpha1.ResourceTarget {
	readString := func(object strictjson.Tree, key string, objectPath *field.Path) string {
		value, isString := object[key].(string)
		if !isString && object[key] != nil {
			c.invalidf(objectPath.Child(key), "it must be a string: quote it, or convert it with string()")
		}
		return value
	}
	object, _ := document.(strictjson.Tree)
	metadata, _ := object["metadata"].(strictjson.Tree)
	return v1alpha1.ResourceTarget{
		APIVersion: readString(object, "apiVersion", path),
		Kind:       readString(object, "kind", path),
		Namespace:  readString(metadata, "namespace", path.Child("metadata")),
		Name:       readString(metadata, "name", path.Child("metadata")),
	}
}

// checkKeys refuses expressions in the keys of a manifest, because only values are rendered.
func (c *checker) checkKeys(node any, path *field.Path) {
	switch node := node.(type) {
	case []any:
		for i, entry := range node {
			c.checkKeys(entry, path.Index(i))
		}
	case strictjson.Tree:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if c.isComputed(key) {
				c.invalidf(path.Child(key),
					`a key cannot hold an expression: compute the whole map, as in "${{ {params.key: 'value'} }}"`)
			}
			c.checkKeys(node[key], path.Child(key))
		}
	}
}
