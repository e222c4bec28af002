package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/sizedlru"
)

const (
	cacheCapacity = 128 << 20
	// A program takes about programBytes of memory, and compiledSize bytes for each byte of its definitions' JSON.
	programBytes = 32 << 10
	compiledSize = 16
)

// Cache keeps the programs of recently used definitions, by their hash.
type Cache struct {
	programs *sizedlru.Cache[string, *Program]
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{programs: sizedlru.New[string, *Program](cacheCapacity)} }

// Get returns the program with that hash, or nil.
func (cache *Cache) Get(hash string) *Program {
	program, _ := cache.programs.Get(hash)
	return program
}

// Workflow is the package's Workflow, done once for each sound set of definitions.
func (cache *Cache) Workflow(definitions Definitions, path *field.Path) (*Program, field.ErrorList) {
	data, hash := definitions.Encode()
	if program := cache.Get(hash); program != nil {
		return program, nil
	}
	program, errs := Workflow(definitions, path)
	if program != nil {
		cache.programs.Add(hash, program, programBytes+compiledSize*int64(len(data)))
	}
	return program, errs
}
