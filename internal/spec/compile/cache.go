package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/spec/sizedlru"
)

// cacheCapacity is in bytes.
const cacheCapacity = 96 << 20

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
		cache.programs.Add(hash, program, programSize(definitions, len(data)))
	}
	return program, errs
}

// programSize estimates the bytes of memory that a program takes, given the length of its definitions as JSON.
func programSize(definitions Definitions, length int) int64 {
	const baseBytes, stageBytes, bytesPerCharacter = 32 << 10, 3 << 10, 4
	stages := stageCount(definitions.Workflow)
	for _, used := range definitions.Used {
		stages += stageCount(&used)
	}
	return int64(baseBytes + stages*stageBytes + length*bytesPerCharacter)
}
