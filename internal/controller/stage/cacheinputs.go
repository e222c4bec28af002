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

// unknownInput says why a stage cannot be cached. Unlike a failed request, it is not worth waiting out.
type unknownInput string

func (u unknownInput) Error() string { return string(u) }

// cacheInputs reads what cache keys depend on, for one pass. It asks for each thing once, however many items of
// a loop need it, and may be used by several goroutines.
type cacheInputs struct {
	*reconciler
	ctx   context.Context
	stage *v1alpha1.Stage
	// answers maps what was asked for to a function that returns the answer.
	answers sync.Map
}

// once returns the result of read, which it calls only the first time that it is given a key.
func once[Key comparable, Answer any](c *cacheInputs, key Key, read func() (Answer, error)) (Answer, error) {
	answer, _ := c.answers.LoadOrStore(key, sync.OnceValues(read))
	return answer.(func() (Answer, error))()
}

// objectVersion is what is known of a ConfigMap or a Secret. It is empty if there is none.
type objectVersion struct {
	// content is for the key. A Secret's is only its version, so nothing about its data can be guessed from a key.
	content string
	version string
}

func (c *cacheInputs) object(object cachekey.Object) (objectVersion, error) {
	return once(c, object, func() (objectVersion, error) {
		if object.Kind == cachekey.KindSecret {
			secret := metadataOf(object.Kind)
			found, err := c.get(object, secret)
			if !found {
				return objectVersion{}, err
			}
			return objectVersion{content: versionOf(secret), version: versionOf(secret)}, nil
		}
		configMap := &corev1.ConfigMap{}
		found, err := c.get(object, configMap)
		if !found {
			return objectVersion{}, err
		}
		content := corev1.ConfigMap{Data: configMap.Data, BinaryData: configMap.BinaryData}
		data, _ := json.Marshal(content) // text always encodes
		return objectVersion{content: fmt.Sprintf("%x", sha256.Sum256(data)), version: versionOf(configMap)}, nil
	})
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func versionOf(object client.Object) string {
	return string(object.GetUID()) + "/" + object.GetResourceVersion()
}

// get reads an object from the API server, since one that was edited just before the run must count as edited.
func (c *cacheInputs) get(object cachekey.Object, into client.Object) (found bool, err error) {
	if validation.IsDNS1123Subdomain(object.Name) != nil {
		return false, nil
	}
	err = c.clients.APIReader.Get(c.ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, into)
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case apierrors.IsForbidden(err):
		return false, unknownInput(fmt.Sprintf("the manager may not read the %s %s", object.Kind, object.Name))
	case err != nil:
		return false, fmt.Errorf("reading the %s %s: %w", object.Kind, object.Name, err)
	}
	return true, nil
}

// checkClaims fails with an unknownInput if any of some claims is one that a run has made for its stages.
func (c *cacheInputs) checkClaims(launch attempt.Launch, claims []string) error {
	if launch.Spec.Origin.Execution != nil { // a run makes no claims there
		return nil
	}
	for _, name := range claims {
		object := cachekey.Object{Kind: "PersistentVolumeClaim", Namespace: c.stage.Namespace, Name: name}
		declaredAs, err := once(c, object, func() (string, error) {
			claim := metadataOf(object.Kind)
			_, err := c.get(object, claim)
			return claim.Labels[v1alpha1.LabelClaim], err
		})
		if err != nil {
			return err
		}
		if declaredAs != "" {
			return unknownInput("it may write to the run's claim " + declaredAs +
				", which a hit would leave empty; pass the files as an artifact, or mount the claim with readOnly")
		}
	}
	return nil
}

func (c *cacheInputs) digest(image cachekey.Image) (entrypoint.Result, error) {
	type question struct{ image, account, pullSecrets string }
	spec := &image.Pod.Spec
	asked := question{image.Name, spec.ServiceAccountName, fmt.Sprint(spec.ImagePullSecrets)}
	return once(c, asked, func() (entrypoint.Result, error) {
		return c.pods.Entrypoints.FindDigest(c.ctx, image.Pod, image.Name, c.stage)
	})
}

// addPlugins adds the plugins that may take the tasks.
func (c *cacheInputs) addPlugins(launch attempt.Launch, needs *cachekey.Dependencies) error {
	catalog, namespace := c.calls.Plugins, launch.Stage.Namespace
	if catalog == nil { // the node runs no plugins
		return nil
	}
	for _, task := range needs.Plugins {
		offers, err := catalog.Candidates(c.ctx, namespace, task)
		if err != nil {
			return fmt.Errorf("listing the plugins: %w", err)
		}
		for _, name := range offers {
			executor, err := catalog.Find(c.ctx, namespace, name)
			if errors.Is(err, plugin.ErrUnusable) {
				return unknownInput(err.Error())
			}
			if err != nil {
				return fmt.Errorf("reading the plugin %s: %w", name, err)
			}
			needs.AddPlugin(name, &executor.Container)
		}
	}
	return nil
}

// root returns the outermost run. It shares memory with the cache.
func (c *cacheInputs) root(launch attempt.Launch) (*v1alpha1.WorkflowRun, error) {
	run, origin := &v1alpha1.WorkflowRun{}, launch.Spec.Origin
	key := client.ObjectKey{Namespace: c.stage.Namespace, Name: origin.Root}
	err := c.clients.Get(c.ctx, key, run, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the run %s: %w", origin.Root, err)
	}
	if run.UID != origin.RootUID || run.Status.Frozen == nil {
		return nil, unknownInput("its run is gone")
	}
	return run, nil
}

// graph returns what a launch runs as a nested run, or nil if it is not one.
func (c *cacheInputs) graph(launch attempt.Launch) (*cachekey.Graph, error) {
	if launch.Work.Uses == nil {
		return nil, nil
	}
	return once(c, *launch.Work.Uses, func() (*cachekey.Graph, error) {
		if launch.Spec.Origin.Graph == nil {
			return c.currentGraph(*launch.Work.Uses)
		}
		return c.frozenGraph(launch)
	})
}

func (c *cacheInputs) frozenGraph(launch attempt.Launch) (*cachekey.Graph, error) {
	run, err := c.root(launch)
	if err != nil {
		return nil, err
	}
	program := c.programs.Get(run.Status.Frozen.Hash)
	if program == nil {
		definitions, err := definitions.ReadFrozen(c.ctx, c.clients.APIReader, run)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading the run's definitions: %w", err)
		}
		program, _ = c.programs.Workflow(definitions, field.NewPath("workflow")) // the nested run reports mistakes
	}
	return graphOf(program, *launch.Spec.Origin.Graph, run.Status.Frozen.Lookups)
}

// currentGraph is for a Stage that stands alone, which has no frozen definitions.
func (c *cacheInputs) currentGraph(uses v1alpha1.TemplateRef) (*cachekey.Graph, error) {
	find := definitions.NewFinder(c.clients.APIReader, c.stage.Namespace)
	spec, err := find(c.ctx, uses.Workflow)
	if err != nil {
		return nil, fmt.Errorf("reading the Workflow %s: %w", uses.Workflow, err)
	}
	if spec == nil {
		return nil, errNoGraph
	}
	definitions, missing, err := compile.GatherDefinitions(c.ctx, spec, nil, find.With(uses.Workflow, spec))
	if err != nil {
		return nil, fmt.Errorf("reading what the Workflow %s uses: %w", uses.Workflow, err)
	}
	if len(missing) > 0 {
		return nil, errNoGraph
	}
	program, _ := c.programs.Workflow(definitions, field.NewPath("workflow")) // the nested run reports mistakes
	return graphOf(program, v1alpha1.TemplateRef{Template: uses.Template}, nil)
}

const errNoGraph = unknownInput("the graph that it uses is missing or not valid")

func graphOf(program *compile.Program, uses v1alpha1.TemplateRef, lookups map[string]string) (*cachekey.Graph, error) {
	if program == nil || program.Plan(uses) == nil {
		return nil, errNoGraph
	}
	return &cachekey.Graph{Program: program, Plan: program.Plan(uses), Lookups: lookups}, nil
}
