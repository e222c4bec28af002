// Package sizedlru provides a least-recently-used cache whose limit is in bytes, for values that differ widely in size.
// It holds parsed expressions, compiled workflows and the manager's recently read objects.
package sizedlru

import (
	"sync"

	"k8s.io/utils/lru"
)

// Cache is a least-recently-used cache. It is safe for concurrent use.
type Cache[Key comparable, Value any] struct {
	capacity int64

	// mutex guards used, and so every call that can evict an entry. Get needs only the lock inside entries.
	mutex   sync.Mutex
	entries *lru.Cache
	used    int64
}

type entry[Value any] struct {
	value Value
	size  int64
}

// New returns an empty cache that holds up to capacity bytes.
func New[Key comparable, Value any](capacity int64) *Cache[Key, Value] {
	c := &Cache[Key, Value]{capacity: capacity}
	c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) {
		c.used -= evicted.(entry[Value]).size
	})
	return c
}

// Get returns the value of a key, and whether there is one.
func (c *Cache[Key, Value]) Get(key Key) (Value, bool) {
	stored, found := c.entries.Get(key)
	cached, _ := stored.(entry[Value])
	return cached.value, found
}

// Add stores a value that takes size bytes, and evicts the least recently used values to make room.
// The newest value is kept even if it alone exceeds the capacity.
func (c *Cache[Key, Value]) Add(key Key, value Value, size int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry[Value]{value, size})
	c.used += size
	for c.used > c.capacity && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

// Remove drops the value of a key, if there is one.
func (c *Cache[Key, Value]) Remove(key Key) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
}
