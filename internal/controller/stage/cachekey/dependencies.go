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

// The values of Object.Kind.
const (
	KindConfigMap = "ConfigMap"
	KindSecret    = "Secret"
)

// Object names a ConfigMap or a Secret in the manager's cluster.
type Object struct{ Kind, Namespace, Name string }

// Image is an image whose tag the kubelet resolves again for each pod, so its digest must be part of the key.
type Image struct {
	Name string
	// Pod has the namespace, the service account and the pull secrets with which the image is pulled.
	Pod *corev1.Pod
}

// Dependencies is what the result of some work depends on. Its lists may have duplicates.
type Dependencies struct {
	Objects []Object
	Images  []Image
	// Plugins holds the plugin name of each `plugin` workload. The reconciler passes their containers to AddPlugin.
	Plugins []string
	// HasDelegate is true if the work has a delegate, which is sent the whole run with its params and definitions.
	HasDelegate bool
	// KeyParts holds the further parts of the key that need no lookup, as JSON.
	KeyParts []string
	// WrittenClaims names the PersistentVolumeClaims that the work may write to.
	WrittenClaims []string

	// UnknownInput describes the first input that cannot be known before the work runs.
	// A stage that has one is cached only if its `cache` has a key.
	UnknownInput string
	// UncacheableReason says why a cache hit cannot replace the work, even with a key.
	UncacheableReason string

	// subject starts those two messages. It is "it" for the stage itself, or "its stage NAME" for one in its graph.
	subject string
}

// FindDependencies returns the dependencies of a launch. The graph is nil unless the launch is a nested run.
func FindDependencies(launch attempt.Launch, graph *Graph) Dependencies {
	d := Dependencies{subject: "it"}
	if target := launch.Spec.Origin.Execution; target != nil && target.KubeconfigSecretRef != nil {
		d.addObject(KindSecret, launch.Stage.Namespace, target.KubeconfigSecretRef.Name)
	}
	d.checkUnrenderedSpec(launch.Spec, launch.Work)
	if graph != nil {
		d.addGraph(launch, graph)
	} else {
		d.addLaunch(launch)
	}
	return d
}

func (d *Dependencies) addObject(objectKind, namespace, name string) {
	d.Objects = append(d.Objects, Object{Kind: objectKind, Namespace: namespace, Name: name})
}

// addKeyPart makes a value part of the key.
func (d *Dependencies) addKeyPart(part any) {
	d.KeyParts = append(d.KeyParts, string(encode(part).Raw))
}

// noteUnknownInput sets UnknownInput, unless it is set. The text follows the subject, as in "asks a person".
func (d *Dependencies) noteUnknownInput(format string, args ...any) {
	d.UnknownInput = cmp.Or(d.UnknownInput, d.subject+" "+fmt.Sprintf(format, args...))
}

// noteUncacheable sets UncacheableReason in the same way.
func (d *Dependencies) noteUncacheable(reason string) {
	d.UncacheableReason = cmp.Or(d.UncacheableReason, d.subject+" "+reason)
}

// noteUninspectable records work whose pod cannot be worked out. Its inputs are unknown, and it may write to any of
// the volumes that it is able to mount.
func (d *Dependencies) noteUninspectable(volumes []corev1.Volume, reason string) {
	d.noteUnknownInput("%s", reason)
	for _, volume := range volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			d.WrittenClaims = append(d.WrittenClaims, claim.ClaimName)
		}
	}
}

// encode returns a part of a spec as JSON.
func encode(part any) *v1alpha1.Value {
	raw, _ := json.Marshal(part) // It was decoded from JSON, so it encodes.
	return &v1alpha1.Value{Raw: raw}
}

// checkUnrenderedSpec notes the limits on caching that show without rendering anything.
// The innermost work is the layer that has the workload.
func (d *Dependencies) checkUnrenderedSpec(spec *v1alpha1.StageSpec, innermost *v1alpha1.Work) {
	if cacheLimits := kinds.Of(innermost).CacheLimits; cacheLimits != nil {
		limits := cacheLimits(innermost)
		if limits.UnknownInput != "" {
			d.noteUnknownInput("%s", limits.UnknownInput)
		}
		if limits.UncacheableReason != "" {
			d.noteUncacheable(limits.UncacheableReason)
		}
	}
	allLayers := slices.Concat(effective.WorkLayers(spec), defaultPodLayers(spec))
	if keyFieldReads(allLayers).MayRead("pod") {
		d.noteUnknownInput("reads pod.name, which is different for each pod")
	}
}

// defaultPodLayers returns each `defaults.pod` of a spec, as work that has only that field.
func defaultPodLayers(spec *v1alpha1.StageSpec) []*v1alpha1.Work {
	var works []*v1alpha1.Work
	for _, defaults := range spec.Origin.Defaults {
		works = append(works, &v1alpha1.Work{Pod: defaults.Pod})
	}
	return works
}

// keyFieldReads returns what the expressions read, in those fields of some work that are part of the key.
func keyFieldReads(works []*v1alpha1.Work) expr.Reads {
	var reads expr.Reads
	for _, work := range works {
		reads = append(reads, expr.ValueReads(encode(effective.CacheKeyFields(*work)))...)
	}
	return reads
}

// addLaunch adds what a pod or a call depends on.
func (d *Dependencies) addLaunch(launch attempt.Launch) {
	work := launch.Work
	switch request := kinds.Request(work); {
	case kinds.Container(work) != nil || work.Steps != nil:
		d.addInputLocations(launch)
		builtPod, err := pod.BuildWithoutFiles(launch)
		if err != nil {
			d.noteUninspectable(launch.Spec.Origin.Volumes, fmt.Sprintf("cannot be worked out beforehand: %.200v", err))
			return
		}
		d.addPod(builtPod, launch)
	case request != nil:
		d.addCallSecrets(launch, request.URLFrom, request.Headers)
	case work.Delegate != nil:
		d.HasDelegate = true
		d.addCallSecrets(launch, nil, work.Delegate.Headers)
	case work.Plugin != nil:
		d.Plugins = slices.AppendSeq(d.Plugins, maps.Keys(work.Plugin))
	}
}

// addCallSecrets adds the Secrets that a request takes its URL and its headers from.
func (d *Dependencies) addCallSecrets(
	launch attempt.Launch, urlFrom *v1alpha1.SecretSource, headers []v1alpha1.Header,
) {
	sources := []*v1alpha1.SecretSource{urlFrom}
	for _, header := range headers {
		sources = append(sources, header.ValueFrom)
	}
	for _, source := range sources {
		if source == nil {
			continue
		}
		name, err := launch.Vars.Render(source.SecretKeyRef.Name)
		if err != nil {
			d.noteUnknownInput("reads a Secret whose name cannot be worked out beforehand: %.200v", err)
			continue
		}
		d.addObject(KindSecret, launch.Stage.Namespace, name)
	}
}

// addInputLocations handles the inputs that are fetched from locations. The content of most locations can change, so
// they are unknown inputs. For one that cannot, such as a git commit, only its Secret is added.
func (d *Dependencies) addInputLocations(launch attempt.Launch) {
	for _, input := range launch.Work.Inputs {
		sources, err := findLocations(input, launch.Vars)
		if err != nil {
			d.noteUnknownInput("has the input %s, which cannot be worked out beforehand: %.200v", input.Name, err)
			continue
		}
		for _, source := range sources {
			if location.MayChange(source) {
				d.noteUnknownInput(
					"fetches the input %s from a location, whose content is not known beforehand", input.Name)
			} else if secret := source.Secret(); secret != nil {
				d.addPodObject(launch, KindSecret, secret.Name)
			}
		}
	}
}

// findLocations returns the location of an input or, if it has a value, the locations of the artifacts in that.
func findLocations(input v1alpha1.Input, vars expr.Vars) ([]*v1alpha1.Location, error) {
	if input.Value == nil {
		rendered, err := location.Render(&input.Location, vars)
		return []*v1alpha1.Location{rendered}, err
	}
	fingerprint := expr.NewFingerprint()
	fingerprint.AddValue(*input.Value, vars)
	return fingerprint.Locations, fingerprint.Err
}
