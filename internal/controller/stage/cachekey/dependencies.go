// Package cachekey finds out what a cached stage depends on besides its own spec: the ConfigMaps, Secrets,
// volumes and images of its pods, and for a graph those of all its stages. It only lists them. The Stage
// reconciler looks up their versions, and makes the key from those and from job.Cache.
package cachekey

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/workload/pod"
)

// The kinds of Object.
const (
	KindConfigMap = "ConfigMap"
	KindSecret    = "Secret"
)

// Object names a KindConfigMap or a Secret of the manager's cluster.
type Object struct{ Kind, Namespace, Name string }

// Image is an image whose tag the kubelet resolves for each pod.
type Image struct {
	Name string
	// Pod has the namespace, the service account and the pull secrets with which it is pulled.
	Pod *corev1.Pod
}

// Dependencies is what some work depends on. Its lists may have repeats.
type Dependencies struct {
	Objects []Object
	Images  []Image
	// Plugins holds the keys of the tasks for plugins.
	Plugins []string
	// HasDelegate is true if a delegate is sent the run, with its params and its definitions.
	HasDelegate bool
	// KeyParts holds what counts in the key and needs no lookup.
	KeyParts []string
	// WrittenClaims names the PersistentVolumeClaims that may be written to.
	WrittenClaims []string

	// UnknownInput tells of the first input that cannot be known. A stage with one is cached only if it has a key.
	UnknownInput string
	// UncacheableReason says why a hit cannot stand in for the work, even with a key.
	UncacheableReason string

	// subject is what the reasons are about: the stage itself, or one within its graph.
	subject string
}

// FindDependencies returns the dependencies of a launch. The graph is nil unless the launch is a nested run.
func FindDependencies(launch attempt.Launch, graph *Graph) Dependencies {
	d := Dependencies{subject: "it"}
	if place := launch.Spec.Origin.Execution; place != nil && place.KubeconfigSecretRef != nil {
		d.Objects = append(d.Objects, Object{KindSecret, launch.Stage.Namespace, place.KubeconfigSecretRef.Name})
	}
	d.checkSpec(launch.Spec, launch.Work)
	if graph != nil {
		d.addGraph(launch, graph)
	} else {
		d.addLaunch(launch)
	}
	return d
}

func (d *Dependencies) unknown(format string, args ...any) {
	d.UnknownInput = cmp.Or(d.UnknownInput, d.subject+" "+fmt.Sprintf(format, args...))
}

func (d *Dependencies) uncacheable(what string) {
	d.UncacheableReason = cmp.Or(d.UncacheableReason, d.subject+" "+what)
}

func (d *Dependencies) addFact(fact any) { d.KeyParts = append(d.KeyParts, string(asValue(fact).Raw)) }

// asValue encodes a part of a spec, which was decoded from JSON.
func asValue(part any) *v1alpha1.Value {
	raw, _ := json.Marshal(part)
	return &v1alpha1.Value{Raw: raw}
}

// checkSpec looks for what a spec shows without being rendered. The innermost work is the one with the workload.
func (d *Dependencies) checkSpec(spec *v1alpha1.StageSpec, innermost *v1alpha1.Work) {
	if cacheLimits := kinds.Of(innermost).CacheLimits; cacheLimits != nil {
		limits := cacheLimits(innermost)
		if limits.UnknownInput != "" {
			d.unknown("%s", limits.UnknownInput)
		}
		if limits.UncacheableReason != "" {
			d.uncacheable(limits.UncacheableReason)
		}
	}
	if countedReads(slices.Concat(effective.WorkLayers(spec), defaultWorks(spec))).MayRead("pod") {
		d.unknown("reads pod.name, which is different for each pod")
	}
}

func defaultWorks(spec *v1alpha1.StageSpec) (works []*v1alpha1.Work) {
	for _, defaults := range spec.Origin.Defaults {
		works = append(works, &v1alpha1.Work{Pod: defaults.Pod})
	}
	return works
}

func countedReads(works []*v1alpha1.Work) (reads expr.Reads) {
	for _, work := range works {
		reads = append(reads, expr.ValueReads(asValue(effective.CacheKeyFields(*work)))...)
	}
	return reads
}

// addLaunch adds what a pod or a call depends on.
func (d *Dependencies) addLaunch(launch attempt.Launch) {
	work, request := launch.Work, kinds.Request(launch.Work)
	switch {
	case kinds.Container(work) != nil || work.Steps != nil:
		d.addLocations(launch)
		// Without its inputs and outputs, the pod is built with no request to the gateway.
		launch.Work = &v1alpha1.Work{Container: kinds.Container(work), Steps: work.Steps}
		built, err := pod.Build(launch, pod.Image{})
		if err != nil {
			d.opaque(launch.Spec.Origin.Volumes, fmt.Sprintf("cannot be worked out beforehand: %.200v", err))
			return
		}
		d.addPod(built, launch)
	case request != nil:
		d.addCallSecrets(launch, request.URLFrom, request.Headers)
	case work.Delegate != nil:
		d.HasDelegate = true
		d.addCallSecrets(launch, nil, work.Delegate.Headers)
	case work.Plugin != nil:
		d.Plugins = slices.AppendSeq(d.Plugins, maps.Keys(work.Plugin))
	}
}

// opaque notes work that cannot be looked into, and so may write to any of the volumes that it can mount.
func (d *Dependencies) opaque(volumes []corev1.Volume, why string) {
	d.unknown("%s", why)
	for _, volume := range volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			d.WrittenClaims = append(d.WrittenClaims, claim.ClaimName)
		}
	}
}

func (d *Dependencies) addCallSecrets(launch attempt.Launch, url *v1alpha1.SecretSource, headers []v1alpha1.Header) {
	sources := []*v1alpha1.SecretSource{url}
	for _, header := range headers {
		sources = append(sources, header.ValueFrom)
	}
	for _, source := range sources {
		if source == nil {
			continue
		}
		name, err := launch.Vars.Render(source.SecretKeyRef.Name)
		if err != nil {
			d.unknown("reads a Secret whose name cannot be worked out beforehand: %.200v", err)
			continue
		}
		d.Objects = append(d.Objects, Object{KindSecret, launch.Stage.Namespace, name})
	}
}

// addLocations adds the locations of the inputs, which may also arrive in a value.
func (d *Dependencies) addLocations(launch attempt.Launch) {
	for _, input := range launch.Work.Inputs {
		locations, err := locationsOf(input, launch.Vars)
		if err != nil {
			d.unknown("has the input %s, which cannot be worked out beforehand: %.200v", input.Name, err)
			continue
		}
		for _, source := range locations {
			if location.MayChange(source) {
				d.unknown("fetches the input %s from a location, whose content is not known beforehand", input.Name)
			} else if secret := source.Secret(); secret != nil {
				d.addPodObject(launch, KindSecret, secret.Name)
			}
		}
	}
}

func locationsOf(input v1alpha1.Input, vars expr.Vars) ([]*v1alpha1.Location, error) {
	if input.Value == nil {
		location, err := location.Render(&input.Location, vars)
		return []*v1alpha1.Location{location}, err
	}
	sum := expr.NewFingerprint()
	sum.AddValue(*input.Value, vars)
	return sum.Locations, sum.Err
}
