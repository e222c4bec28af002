// Package convert decides what Argo's workflows are in Windlass. Whatever differs is a finding with its
// place in the source, and an object is written only if all of it was understood and passes admission.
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

// Result is what became of some files.
type Result struct {
	// Documents holds the YAML of each object that was converted, and of each that is not Argo's.
	Documents []string
	Findings  []source.Finding
	// Converted and Refused count Argo's objects.
	Converted, Refused int
}

// converter is what the objects of one conversion share.
type converter struct {
	// images maps an image, with or without its tag, to the one to use.
	images    map[string]string
	libraries objectsByName
	// configMaps may hold the repository of an artifact that gives only its key.
	configMaps objectsByName
	// factsChanged is set when a pass finds out something of a template that an earlier part of the pass may have needed.
	factsChanged bool
}

// objectsByName holds the objects of each name.
type objectsByName map[string][]*inputObject

// resolve returns the one that an object means by a name: that of its namespace, or else one with none.
// An object that has no namespace itself may be applied in any, so it sees a name that only one namespace has.
func (n objectsByName) resolve(o *inputObject, name string) *inputObject {
	for o.namespace() == "" && o.parent != nil {
		o = o.parent
	}
	all := n[name]
	for _, namespace := range []string{o.namespace(), ""} {
		if i := slices.IndexFunc(all, func(other *inputObject) bool { return other.namespace() == namespace }); i >= 0 {
			return all[i]
		}
	}
	if o.namespace() != "" || len(all) == 0 || slices.ContainsFunc(all, func(other *inputObject) bool { return other.namespace() != all[0].namespace() }) {
		return nil
	}
	return all[0]
}

// Files converts Argo's objects, with the references among them resolved.
func Files(ctx context.Context, files []File, images map[string]string) (result Result, err error) {
	var (
		log   source.Log
		units []*inputObject
		c     = &converter{images: images, libraries: objectsByName{}, configMaps: objectsByName{}}
	)
	for _, file := range files {
		for _, document := range source.Parse(file.Name, file.Data, &log) {
			units = append(units, c.readDocument(document, &log)...)
		}
	}
	// What a template is given depends on its callers, and what they give on the template.
	for c.factsChanged = true; c.factsChanged; {
		c.factsChanged = false
		for _, o := range units {
			o.convert()
		}
	}
	for _, o := range units {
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

// readDocument returns the objects of a document.
func (c *converter) readDocument(document *source.Node, log *source.Log) (units []*inputObject) {
	if !document.Has("apiVersion") || !document.Has("kind") {
		log.Errorf(document, "not a Kubernetes object: it needs apiVersion and kind")
		return nil
	}
	kind, name := document.Get("kind").Text(), document.Get("metadata", "name").Text()
	if strings.HasSuffix(kind, "List") && document.Has("items") {
		for _, item := range document.Get("items").Items() {
			units = append(units, c.readDocument(item, log)...)
		}
		return units
	}
	o := &inputObject{converter: c, document: document, name: name}
	if strings.HasPrefix(document.Get("apiVersion").Text(), argoGroup) {
		o.kind = kind
	}
	if o.isLibrary() {
		for _, other := range c.libraries[name] {
			if other.kind != kind || other.document.Position.File == document.Position.File && other.namespace() == o.namespace() {
				log.Errorf(document, "the %s at %s has the same name, and both would be the Workflow %q: rename one", other.kind, other.document.Position, name)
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

// setFact records a fact about a template.
func (c *converter) setFact(fact *bool) {
	c.factsChanged, *fact = c.factsChanged || !*fact, true
}

// addFact adds to a list of facts.
func (c *converter) addFact(facts *[]string, fact string) {
	if !slices.Contains(*facts, fact) {
		c.factsChanged, *facts = true, append(*facts, fact)
	}
}

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // all that is built here came from JSON's types
	return data
}

func valueOf[T any](value T) *v1alpha1.Value { return &v1alpha1.Value{Raw: encode(value)} }
