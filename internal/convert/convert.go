// Package convert converts Argo Workflows manifests to Windlass manifests. `windlass convert` calls Files.
//
// Every difference in behaviour becomes a finding with its position in the source. An object is written only if every
// field of it was understood and the result passes admission. To that end, package source tracks which fields have
// been read: a call such as node.Get("x") whose result is unused accepts a field that needs no conversion.
//
// Start reading at Files, then object.go, spec.go, template.go and graph.go. Package translate turns Argo's
// expression languages into CEL, and package render writes the YAML.
package convert

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/render"
	"windlass.dev/windlass/internal/convert/source"
)

// Argo's group and kinds.
const (
	argoGroup            = "argoproj.io/"
	argoWorkflow         = "Workflow"
	argoWorkflowTemplate = "WorkflowTemplate"
	argoClusterTemplate  = "ClusterWorkflowTemplate"
	argoCron             = "CronWorkflow"
)

// File is one input.
type File struct {
	Name string
	Data []byte
}

// Result is the result of converting some files.
type Result struct {
	// Documents holds the YAML of each object that was converted, and of each that is not Argo's.
	Documents []string
	Findings  []source.Finding
	// Converted and Refused count the Argo objects that were converted, and those that could not be.
	Converted, Refused int
}

// converter holds what all objects of one conversion share.
type converter struct {
	// images maps an image, with or without its tag, to the one to use.
	images map[string]string
	// libraries holds the WorkflowTemplates and ClusterWorkflowTemplates.
	libraries objectsByName
	// configMaps holds the ConfigMaps. One of them may name the bucket of an artifact that gives only its key.
	configMaps objectsByName
	// factsChanged is set when a pass learns a new fact about a template, such as that a step reads its result.
	// What the pass converted earlier may depend on that fact, so another pass follows.
	factsChanged bool
}

// objectsByName holds the input objects by name. Objects in different namespaces may share a name.
type objectsByName map[string][]*inputObject

// resolve returns the object that another object means by a name, or nil.
// That is the one in the same namespace, or else one without a namespace. An object that has no namespace itself may
// be applied in any, so it also finds a name that exists in only one namespace.
func (n objectsByName) resolve(from *inputObject, name string) *inputObject {
	for from.namespace() == "" && from.parent != nil {
		from = from.parent
	}
	candidates := n[name]
	for _, namespace := range []string{from.namespace(), ""} {
		for _, candidate := range candidates {
			if candidate.namespace() == namespace {
				return candidate
			}
		}
	}
	if from.namespace() != "" || len(candidates) == 0 {
		return nil
	}
	for _, candidate := range candidates {
		if candidate.namespace() != candidates[0].namespace() {
			return nil
		}
	}
	return candidates[0]
}

// Files converts the Argo objects in some files, and resolves the references among them.
// The map images gives the images to use in the place of others.
func Files(ctx context.Context, files []File, images map[string]string) (result Result, err error) {
	var (
		log     source.Log
		objects []*inputObject
		c       = &converter{images: images, libraries: objectsByName{}, configMaps: objectsByName{}}
	)
	for _, file := range files {
		for _, document := range source.Parse(file.Name, file.Data, &log) {
			objects = append(objects, c.readDocument(document, &log)...)
		}
	}

	// A template's params depend on what its callers pass, and what they pass depends on the template.
	// So everything is converted again until a pass learns nothing new. Facts are only ever added, so this ends.
	c.factsChanged = true
	for c.factsChanged {
		c.factsChanged = false
		for _, o := range objects {
			o.convert()
		}
	}

	for _, o := range objects {
		if err := o.check(ctx); err != nil {
			return result, err
		}
		log.Add(o.log)
		if err := result.add(o); err != nil {
			return result, err
		}
	}
	result.Findings = log.Findings()
	return result, nil
}

// add counts an object, and appends its YAML unless it was refused.
func (r *Result) add(o *inputObject) error {
	if o.log.Failed() {
		r.Refused++
		return nil
	}
	if o.kind != "" {
		r.Converted++
	}
	for _, object := range o.converted {
		text, err := render.YAML(object)
		if err != nil {
			return err
		}
		r.Documents = append(r.Documents, text)
	}
	return nil
}

// readDocument returns the objects in a YAML document. A List has several.
func (c *converter) readDocument(document *source.Node, log *source.Log) (objects []*inputObject) {
	if !document.Has("apiVersion") || !document.Has("kind") {
		log.Errorf(document, "not a Kubernetes object: it needs apiVersion and kind")
		return nil
	}
	kind, name := document.Get("kind").Text(), document.Get("metadata", "name").Text()
	if strings.HasSuffix(kind, "List") && document.Has("items") {
		for _, item := range document.Get("items").Items() {
			objects = append(objects, c.readDocument(item, log)...)
		}
		return objects
	}
	o := &inputObject{converter: c, document: document, name: name}
	if strings.HasPrefix(document.Get("apiVersion").Text(), argoGroup) {
		o.kind = kind
	}
	if o.isLibrary() {
		for _, other := range c.libraries[name] {
			isDuplicate := other.document.Position.File == document.Position.File && other.namespace() == o.namespace()
			if other.kind != kind || isDuplicate {
				log.Errorf(document, "the %s at %s has the same name, and both would be the Workflow %q: rename one",
					other.kind, other.document.Position, name)
				return nil
			}
		}
		c.libraries[name] = append(c.libraries[name], o)
	}
	if kind == "ConfigMap" {
		c.configMaps[name] = append(c.configMaps[name], o)
	}
	return []*inputObject{o}
}

// setFact records a fact about a template, and asks for another pass if the fact is new.
func (c *converter) setFact(fact *bool) {
	if !*fact {
		*fact = true
		c.factsChanged = true
	}
}

// addFact is setFact for a list of facts.
func (c *converter) addFact(facts *[]string, fact string) {
	if !slices.Contains(*facts, fact) {
		*facts = append(*facts, fact)
		c.factsChanged = true
	}
}

// encode returns a value as JSON.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // Everything that the converter builds is made of JSON's types.
	return data
}

func valueOf[T any](value T) *v1alpha1.Value { return &v1alpha1.Value{Raw: encode(value)} }
