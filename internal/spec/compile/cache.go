package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/spec/sizedlru"
)

// cacheCapacity is how many bytes of memory the programs in a Cache may take.
const cacheCapacity = 96 << 20

// Cache holds recently compiled programs, by the hash of their definitions. It is safe for concurrent use.
type Cache struct {
	programs *sizedlru.Cache[string, *Program]
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{programs: sizedlru.New[string, *Program](cacheCapacity)} }

// Get returns the program whose definitions have a hash, or nil if it is not in the cache.
func (cache *Cache) Get(hash string) *Program {
	program, _ := cache.programs.Get(hash)
	return program
}

// Workflow is like the package's Workflow, but reuses the program if the same definitions were compiled before.
// Definitions with errors are not cached. A cached program keeps the field paths of the call that compiled it.
func (cache *Cache) Workflow(definitions Definitions, path *field.Path) (*Program, field.ErrorList) {
	data, hash := definitions.Encode()
	if program := cache.Get(hash); program != nil {
		return program, nil
	}
	program, errs := Workflow(definitions, path)
	if program != nil {
		cache.programs.Add(hash, program, estimateProgramSize(definitions, len(data)))
	}
	return program, errs
}

// estimateProgramSize estimates how many bytes of memory a program takes. jsonSize is the size of its definitions.
func estimateProgramSize(definitions Definitions, jsonSize int) int64 {
	const (
		baseBytes         = 32 << 10
		bytesPerStage     = 3 << 10
		bytesPerCharacter = 4
	)
	stages := countStages(definitions.Workflow)
	for _, used := range definitions.Used {
		stages += countStages(&used)
	}
	return int64(baseBytes + stages*bytesPerStage + jsonSize*bytesPerCharacter)
}
