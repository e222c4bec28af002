package sizedlru

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheLeastRecentlyUsedValuesMakeRoom(t *testing.T) {
	g := NewWithT(t)
	cache := New[string, int](10)
	kept := func() (keys []string) {
		for _, key := range []string{"a", "b", "c", "huge"} {
			if _, found := cache.Get(key); found {
				keys = append(keys, key)
			}
		}
		return keys
	}
	cache.Add("a", 1, 4)
	cache.Add("b", 2, 4)
	cache.Add("a", 3, 4)
	g.Expect(kept()).To(ConsistOf("a", "b"), "a replaced value no longer counts")

	value, _ := cache.Get("a")
	g.Expect(value).To(Equal(3))
	cache.Add("c", 4, 4)
	g.Expect(kept()).To(ConsistOf("a", "c"))

	cache.Add("huge", 5, 11)
	g.Expect(kept()).To(ConsistOf("huge"))

	cache.Remove("huge")
	cache.Add("a", 1, 5)
	cache.Add("b", 2, 5)
	g.Expect(kept()).To(ConsistOf("a", "b"))
}
