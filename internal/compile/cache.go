package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/lru"
)

const cachedPrograms = 256

// Cache keeps the programs of recently used definitions, by their hash.
type Cache struct{ programs *lru.Cache }

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{programs: lru.New(cachedPrograms)} }

// Get returns the program with that hash, or nil.
func (cache *Cache) Get(hash string) *Program {
	cached, _ := cache.programs.Get(hash)
	program, _ := cached.(*Program)
	return program
}

// Workflow is the package's Workflow, done once for each sound set of definitions.
func (cache *Cache) Workflow(definitions Definitions, path *field.Path) (*Program, field.ErrorList) {
	_, hash := definitions.Encode()
	if program := cache.Get(hash); program != nil {
		return program, nil
	}
	program, errs := Workflow(definitions, path)
	if program != nil {
		cache.programs.Add(hash, program)
	}
	return program, errs
}
