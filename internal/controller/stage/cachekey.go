package stage

import (
	"cmp"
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

// reasonImageLookup is that of a wait for a registry to say what a tag points to.
const reasonImageLookup = "ImageLookup"

// cacheKey is what an execution's success is stored under. If there is none, obstacle or notCached says why.
type cacheKey struct {
	effective.Cache
	// fingerprint changes with the hash, and also if a ConfigMap is edited and then edited back.
	fingerprint string
	// images maps each image whose tag was resolved to its digest.
	images map[string]string

	// obstacle is a wait, or a mistake in the stage's `cache`.
	obstacle  *attempt.Observation
	notCached string
}

// cacheKey works out the key of a launch. It means nothing while the unit waits for a large value.
// The error is the API server's.
func (p *reconcileState) cacheKey(u *execution, launch attempt.Launch) (cacheKey, error) {
	cache, invalid := p.source.WithValueStore(u.shelf).RenderCache(u.item)
	if invalid != nil {
		failure := attempt.EndedInError(v1alpha1.ReasonExpression, invalid.Error())
		return cacheKey{obstacle: &failure}, nil // the observation reports it
	}
	key, err := p.completeKey(*cache, launch, u.record.Cache != nil)
	if unknown, isUnknown := errors.AsType[unknownInput](err); isUnknown {
		return cacheKey{notCached: string(unknown)}, nil
	}
	return key, err
}

func (p *reconcileState) completeKey(cache effective.Cache, launch attempt.Launch, resolved bool) (cacheKey, error) {
	graph, err := p.cacheInputs.graph(launch)
	if err != nil {
		return cacheKey{}, err
	}
	needs := cachekey.FindDependencies(launch, graph)
	if needs.UncacheableReason != "" {
		return cacheKey{notCached: needs.UncacheableReason}, nil
	}
	// With a key, the user vouches for the inputs. But a hit would leave a run's claim empty.
	if err := p.cacheInputs.checkClaims(launch, needs.WrittenClaims); err != nil {
		return cacheKey{}, err
	}
	if cache.HasKey {
		return cacheKey{Cache: cache, fingerprint: cache.Hash}, nil
	}
	if err := p.cacheInputs.addPlugins(launch, &needs); err != nil {
		return cacheKey{}, err
	}
	if needs.UnknownInput != "" {
		return cacheKey{notCached: needs.UnknownInput + "; give it a cache.key that says when the result is the same"}, nil
	}
	key := cacheKey{Cache: cache}
	key.images, key.obstacle, err = p.resolveImages(launch, needs.Images, resolved)
	if err != nil || key.obstacle != nil {
		return key, err
	}
	return key, p.hashDependencies(&key, launch, needs)
}

// hashDependencies turns the hash of the work as it is written into the whole key.
func (p *reconcileState) hashDependencies(key *cacheKey, launch attempt.Launch, needs cachekey.Dependencies) error {
	content, versions := expr.NewFingerprint(), expr.NewFingerprint()
	content.AddText(key.Hash)
	for _, fact := range needs.KeyParts {
		content.AddText(fact)
	}
	for _, image := range needs.Images {
		content.AddText(key.images[image.Name])
	}
	for _, object := range needs.Objects {
		found, err := p.cacheInputs.object(object)
		if err != nil {
			return err
		}
		content.AddText(found.content)
		versions.AddText(found.version)
	}
	if origin := launch.Spec.Origin; needs.HasDelegate && origin.Root != "" {
		run, err := p.cacheInputs.root(launch)
		if err != nil {
			return err
		}
		params, _ := json.Marshal(run.Spec.Params) // they were decoded from JSON
		content.AddText(origin.Definitions + string(params))
	}
	key.Hash = content.Sum()
	versions.AddText(key.Hash)
	key.fingerprint = versions.Sum()
	return nil
}

// resolveImages returns the digests of images, or else the wait for them. An execution resolves its tags once.
func (p *reconcileState) resolveImages(
	launch attempt.Launch, images []cachekey.Image, resolved bool,
) (digests map[string]string, wait *attempt.Observation, err error) {
	if len(images) == 0 || p.pods.Entrypoints == nil { // the node runs no images
		return nil, nil, nil
	}
	digests = map[string]string{}
	for _, image := range images {
		digests[image.Name] = cmp.Or(digests[image.Name], launch.ImageDigests[image.Name])
		if digests[image.Name] != "" {
			continue
		}
		if resolved {
			return nil, nil, unknownInput("a later attempt has another image")
		}
		answer, err := p.cacheInputs.digest(image)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("reading the pull secrets for image %s: %w", image.Name, err)
		case errors.Is(answer.Err, entrypoint.ErrPending):
			wait = &attempt.Observation{Progress: attempt.Blocked, Wait: attempt.Wait{
				Reason: reasonImageLookup, Message: "waiting for the digest of image " + image.Name,
			}}
		case answer.Err != nil:
			return nil, nil, unknownInput(fmt.Sprintf(
				"the tag of image %s may move, and cannot be resolved: %v; name it by digest", image.Name, answer.Err))
		}
		digests[image.Name] = answer.Digest
	}
	return digests, wait, nil
}
