package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/stage/cachekey"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

// reasonImageLookup is the reason of a wait for a registry to say which digest a tag points to.
const reasonImageLookup = "ImageLookup"

// cacheKey is what an execution's success is stored under. If there is no key, obstacle or notCachedReason says why.
type cacheKey struct {
	// Cache has the key itself, as Hash.
	effective.Cache
	// fingerprint tells whether the inputs have changed while the work ran. It changes whenever Hash does, and also
	// if a ConfigMap is edited and then edited back.
	fingerprint string
	// imageDigests maps each image whose tag was resolved to its digest.
	imageDigests map[string]string

	// obstacle is a wait for a registry, or a mistake in the stage's `cache`.
	obstacle *attempt.Observation
	// notCachedReason says why the work must run without the cache.
	notCachedReason string
}

// uncacheableError says why a stage cannot be cached. Unlike a failed request, it is not worth trying again.
type uncacheableError string

func (e uncacheableError) Error() string { return string(e) }

// computeCacheKey works out the key for a launch. The result means nothing if the execution's session is then pending.
// An error is a failed request to the API server.
func (s *reconcileState) computeCacheKey(ctx context.Context, e *execution, launch attempt.Launch) (cacheKey, error) {
	rendered, invalid := s.resolver.WithValueStore(e.session).RenderCache(e.item)
	if invalid != nil {
		return cacheKey{obstacle: new(attempt.EndedInError(v1alpha1.ReasonExpression, invalid.Error()))}, nil
	}
	key, err := s.addDependenciesToKey(ctx, e, launch, *rendered)
	if reason, ok := errors.AsType[uncacheableError](err); ok {
		return cacheKey{notCachedReason: string(reason)}, nil
	}
	return key, err
}

// addDependenciesToKey takes the hash of the work as it is written, and adds what the work depends on outside its
// spec: images, ConfigMaps, Secrets and plugins.
func (s *reconcileState) addDependenciesToKey(
	ctx context.Context, e *execution, launch attempt.Launch, rendered effective.Cache,
) (cacheKey, error) {
	graph, err := s.cacheInputs.nestedGraph(ctx, launch)
	if err != nil {
		return cacheKey{}, err
	}
	dependencies := cachekey.FindDependencies(launch, graph)
	if dependencies.UncacheableReason != "" {
		return cacheKey{}, uncacheableError(dependencies.UncacheableReason)
	}
	if err := s.cacheInputs.checkWrittenClaims(ctx, launch, dependencies.WrittenClaims); err != nil {
		return cacheKey{}, err
	}
	// With `cache.key`, the user has said what the result depends on.
	if rendered.HasKey {
		return cacheKey{Cache: rendered, fingerprint: rendered.Hash}, nil
	}

	if err := s.cacheInputs.addPlugins(ctx, &dependencies); err != nil {
		return cacheKey{}, err
	}
	if dependencies.UnknownInput != "" {
		const advice = "; give it a cache.key that says when the result is the same"
		return cacheKey{}, uncacheableError(dependencies.UnknownInput + advice)
	}
	key := cacheKey{Cache: rendered}
	key.imageDigests, key.obstacle, err = s.resolveImages(ctx, e, launch, dependencies.Images)
	if err != nil || key.obstacle != nil {
		return key, err
	}
	err = s.hashDependencies(ctx, &key, launch, dependencies)
	return key, err
}

// hashDependencies sets the key's final Hash, and its fingerprint.
func (s *reconcileState) hashDependencies(
	ctx context.Context, key *cacheKey, launch attempt.Launch, dependencies cachekey.Dependencies,
) error {
	content, versions := expr.NewFingerprint(), expr.NewFingerprint()
	content.AddText(key.Hash)
	for _, part := range dependencies.KeyParts {
		content.AddText(part)
	}
	for _, image := range dependencies.Images {
		content.AddText(key.imageDigests[image.Name])
	}
	for _, object := range dependencies.Objects {
		current, err := s.cacheInputs.readObject(ctx, object)
		if err != nil {
			return err
		}
		content.AddText(current.content)
		versions.AddText(current.version)
	}
	// A delegate is sent the run, with its params and its definitions.
	if origin := launch.Spec.Origin; dependencies.HasDelegate && origin.Root != "" {
		root, err := s.cacheInputs.rootRun(ctx, launch)
		if err != nil {
			return err
		}
		params, _ := json.Marshal(root.Spec.Params) // Values that were decoded from JSON always encode.
		content.AddText(origin.Definitions + string(params))
	}
	key.Hash = content.Sum()
	versions.AddText(key.Hash)
	key.fingerprint = versions.Sum()
	return nil
}

// resolveImages returns the digests of some images, or else the wait for them. An execution asks the registry only
// at its first lookup, and keeps those digests in its status.
func (s *reconcileState) resolveImages(
	ctx context.Context, e *execution, launch attempt.Launch, images []cachekey.Image,
) (digests map[string]string, wait *attempt.Observation, err error) {
	// There is no Entrypoints in local mode, whose node runs no images.
	if len(images) == 0 || s.Pods.Entrypoints == nil {
		return nil, nil, nil
	}
	digests = map[string]string{}
	for _, image := range images {
		digests[image.Name] = cmp.Or(digests[image.Name], launch.ImageDigests[image.Name])
		if digests[image.Name] != "" {
			continue
		}
		if e.status.Cache != nil {
			return nil, nil, uncacheableError("a later attempt has another image")
		}
		result, err := s.cacheInputs.findDigest(ctx, image)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("reading the pull secrets for image %s: %w", image.Name, err)
		case errors.Is(result.Err, entrypoint.ErrPending):
			// The loop goes on, so that all the images are looked up at the same time.
			why := attempt.Wait{Reason: reasonImageLookup, Message: "waiting for the digest of image " + image.Name}
			wait = &attempt.Observation{Progress: attempt.Blocked, Wait: why}
		case result.Err != nil:
			return nil, nil, uncacheableError(fmt.Sprintf(
				"the tag of image %s may move, and cannot be resolved: %v; name it by digest", image.Name, result.Err))
		}
		digests[image.Name] = result.Digest
	}
	return digests, wait, nil
}
