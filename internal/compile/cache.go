package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/api/v1alpha1"
)

const cachedPlans = 256

// Cache keeps the plans of recently used workflows, by the hash of their spec.
type Cache struct{ plans *lru.Cache }

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{plans: lru.New(cachedPlans)} }

// Get returns the plan with that hash, or nil.
func (cache *Cache) Get(hash string) *Plan {
	cached, _ := cache.plans.Get(hash)
	plan, _ := cached.(*Plan)
	return plan
}

// Workflow is the package's Workflow, done once for each sound spec.
func (cache *Cache) Workflow(spec *v1alpha1.WorkflowSpec, path *field.Path) (*Plan, field.ErrorList) {
	_, hash := Encode(spec)
	if plan := cache.Get(hash); plan != nil {
		return plan, nil
	}
	plan, errs := Workflow(spec, path)
	if plan != nil {
		cache.plans.Add(hash, plan)
	}
	return plan, errs
}
