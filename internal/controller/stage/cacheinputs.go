package stage

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/controller/stage/cachekey"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

const errNoGraph = uncacheableError("the graph that it uses is missing or not valid")

// cacheInputs reads the objects that cache keys depend on, for one reconcile. It reads each only once, however many
// items of a loop need it. It is safe for concurrent use.
type cacheInputs struct {
	*Reconciler
	stage *v1alpha1.Stage
	// results maps each key that was passed to readOnce to a function that returns the result.
	results sync.Map
}

// readOnce returns the result of read, which it calls only the first time that it is given a key.
func readOnce[Key comparable, Result any](c *cacheInputs, key Key, read func() (Result, error)) (Result, error) {
	result, _ := c.results.LoadOrStore(key, sync.OnceValues(read))
	return result.(func() (Result, error))()
}

// objectState describes a ConfigMap or a Secret. It is empty if the object does not exist.
type objectState struct {
	// content goes into the key. For a Secret it is only the version, so that a key reveals nothing about its data.
	content string
	// version goes into the fingerprint.
	version string
}

func (c *cacheInputs) readObject(ctx context.Context, object cachekey.Object) (objectState, error) {
	return readOnce(c, object, func() (objectState, error) {
		if object.Kind == cachekey.KindSecret {
			secret := newMetadataOnly(object.Kind)
			if found, err := c.getLive(ctx, object, secret); !found {
				return objectState{}, err
			}
			return objectState{content: versionOf(secret), version: versionOf(secret)}, nil
		}

		configMap := &corev1.ConfigMap{}
		if found, err := c.getLive(ctx, object, configMap); !found {
			return objectState{}, err
		}
		onlyData := corev1.ConfigMap{Data: configMap.Data, BinaryData: configMap.BinaryData}
		encoded, _ := json.Marshal(onlyData) // Text and bytes always encode.
		return objectState{content: fmt.Sprintf("%x", sha256.Sum256(encoded)), version: versionOf(configMap)}, nil
	})
}

func newMetadataOnly(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func versionOf(object client.Object) string {
	return string(object.GetUID()) + "/" + object.GetResourceVersion()
}

// getLive reads an object from the API server, because one that was edited just before the run must count as edited.
func (c *cacheInputs) getLive(ctx context.Context, object cachekey.Object, into client.Object) (found bool, err error) {
	if validation.IsDNS1123Subdomain(object.Name) != nil {
		return false, nil // No object can have such a name.
	}
	err = c.clients.APIReader.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, into)
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		return false, uncacheableError(fmt.Sprintf("the manager may not read the %s %s", object.Kind, object.Name))
	case err != nil:
		return false, fmt.Errorf("reading the %s %s: %w", object.Kind, object.Name, err)
	}
	return true, nil
}

// checkWrittenClaims returns an uncacheableError if the work may write to a volume claim that its run has created. A
// cache hit would leave that claim empty for the stages that follow, even with a `cache.key`.
func (c *cacheInputs) checkWrittenClaims(ctx context.Context, launch attempt.Launch, claimNames []string) error {
	if launch.Spec.Origin.Execution != nil {
		return nil // A run creates no claims for remote pods.
	}
	for _, name := range claimNames {
		object := cachekey.Object{Kind: "PersistentVolumeClaim", Namespace: c.stage.Namespace, Name: name}
		declaredName, err := readOnce(c, object, func() (string, error) {
			claim := newMetadataOnly(object.Kind)
			_, err := c.getLive(ctx, object, claim)
			return claim.Labels[v1alpha1.LabelClaim], err
		})
		if err != nil {
			return err
		}
		if declaredName != "" {
			return uncacheableError("it may write to the run's claim " + declaredName +
				", which a hit would leave empty; pass the files as an artifact, or mount the claim with readOnly")
		}
	}
	return nil
}

// digestQuery is everything that the digest of an image depends on.
type digestQuery struct {
	image          string
	serviceAccount string
	pullSecrets    string
}

// findDigest asks an image's registry, in the background, which digest its tag points to.
func (c *cacheInputs) findDigest(ctx context.Context, image cachekey.Image) (entrypoint.Result, error) {
	query := digestQuery{
		image:          image.Name,
		serviceAccount: image.Pod.Spec.ServiceAccountName,
		pullSecrets:    fmt.Sprint(image.Pod.Spec.ImagePullSecrets),
	}
	return readOnce(c, query, func() (entrypoint.Result, error) {
		return c.Pods.Entrypoints.FindDigest(ctx, image.Pod, image.Name, c.stage)
	})
}

// addPlugins adds to some dependencies the plugins that may execute their tasks.
func (c *cacheInputs) addPlugins(ctx context.Context, dependencies *cachekey.Dependencies) error {
	catalog := c.Calls.Plugins
	if catalog == nil {
		return nil // Local mode runs no plugins.
	}
	for _, task := range dependencies.Plugins {
		candidates, err := catalog.Candidates(ctx, c.stage.Namespace, task)
		if err != nil {
			return fmt.Errorf("listing the plugins: %w", err)
		}
		for _, name := range candidates {
			candidate, err := catalog.Find(ctx, c.stage.Namespace, name)
			if errors.Is(err, plugin.ErrUnusable) {
				return uncacheableError(err.Error())
			}
			if err != nil {
				return fmt.Errorf("reading the plugin %s: %w", name, err)
			}
			dependencies.AddPlugin(name, &candidate.Container)
		}
	}
	return nil
}

// rootRun returns the outermost run around a launch. It shares memory with the manager's cache.
func (c *cacheInputs) rootRun(ctx context.Context, launch attempt.Launch) (*v1alpha1.WorkflowRun, error) {
	origin := &launch.Spec.Origin
	root := &v1alpha1.WorkflowRun{}
	key := client.ObjectKey{Namespace: c.stage.Namespace, Name: origin.Root}
	if err := c.clients.Get(ctx, key, root, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the run %s: %w", origin.Root, err)
	}
	if root.UID != origin.RootUID || root.Status.Frozen == nil {
		return nil, uncacheableError("its run is gone")
	}
	return root, nil
}

// nestedGraph returns the graph that a launch runs as a nested run, or nil if it is another kind of launch.
func (c *cacheInputs) nestedGraph(ctx context.Context, launch attempt.Launch) (*cachekey.Graph, error) {
	if launch.Work.Uses == nil {
		return nil, nil
	}
	return readOnce(c, *launch.Work.Uses, func() (*cachekey.Graph, error) {
		if launch.Spec.Origin.Graph == nil {
			return c.currentGraph(ctx, *launch.Work.Uses)
		}
		return c.frozenGraph(ctx, launch)
	})
}

// frozenGraph finds the graph in the outermost run's frozen definitions.
func (c *cacheInputs) frozenGraph(ctx context.Context, launch attempt.Launch) (*cachekey.Graph, error) {
	root, err := c.rootRun(ctx, launch)
	if err != nil {
		return nil, err
	}
	program := c.Programs.Get(root.Status.Frozen.Hash)
	if program == nil {
		frozen, err := definitions.ReadFrozen(ctx, c.clients.APIReader, root)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the run's definitions: %w", err)
		}
		program, _ = c.Programs.Workflow(frozen, field.NewPath("workflow")) // The nested run reports any mistakes.
	}
	return newGraph(program, *launch.Spec.Origin.Graph, root.Status.Frozen.Lookups)
}

// currentGraph finds the graph in the current Workflows. It is for a Stage that belongs to no run.
func (c *cacheInputs) currentGraph(ctx context.Context, uses v1alpha1.TemplateRef) (*cachekey.Graph, error) {
	find := definitions.NewFinder(c.clients.APIReader, c.stage.Namespace)
	spec, err := find(ctx, uses.Workflow)
	if err != nil {
		return nil, fmt.Errorf("reading the Workflow %s: %w", uses.Workflow, err)
	}
	if spec == nil {
		return nil, errNoGraph
	}
	current, missing, err := compile.GatherDefinitions(ctx, spec, nil, find.With(uses.Workflow, spec))
	if err != nil {
		return nil, fmt.Errorf("reading what the Workflow %s uses: %w", uses.Workflow, err)
	}
	if len(missing) > 0 {
		return nil, errNoGraph
	}
	program, _ := c.Programs.Workflow(current, field.NewPath("workflow")) // The nested run reports any mistakes.
	return newGraph(program, v1alpha1.TemplateRef{Template: uses.Template}, nil)
}

func newGraph(program *compile.Program, uses v1alpha1.TemplateRef, lookups map[string]string) (*cachekey.Graph, error) {
	if program == nil || program.Plan(uses) == nil {
		return nil, errNoGraph
	}
	return &cachekey.Graph{Program: program, Plan: program.Plan(uses), Lookups: lookups}, nil
}
