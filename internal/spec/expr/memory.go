package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// The approximate number of bytes that each kind of value takes in memory, not counting its content.
const (
	scalarBytes = 32
	listBytes   = 96
	mapBytes    = 400
)

// EstimateMemory estimates how many bytes of memory a value takes. It measures only a sample of each long list or map.
func EstimateMemory(value ref.Val) int64 {
	const samples = 64
	return estimateMemory(value, samples)
}

func estimateMemory(value ref.Val, samples int64) int64 {
	switch typed := value.(type) {
	case types.String:
		return scalarBytes + int64(len(typed))
	case traits.Lister:
		return listBytes + estimateElementsMemory(typed, samples)
	case traits.Mapper:
		var sampled, size int64
		for keys := typed.Iterator(); sampled < samples && keys.HasNext() == types.True; sampled++ {
			key := keys.Next()
			size += estimateMemory(key, 1) + estimateMemory(typed.Get(key), samplesPerChild(samples))
		}
		return mapBytes + size*int64(typed.Size().(types.Int))/max(sampled, 1)
	}
	return scalarBytes
}

func estimateElementsMemory(list traits.Lister, samples int64) int64 {
	const wordBytes = 8
	count := int64(list.Size().(types.Int))
	if count == 0 {
		return 0
	}
	switch elements := list.Value().(type) {
	case []int64: // the result of range()
		return count * wordBytes
	case []span: // a list in a large document, whose entries stay as JSON text
		return count*wordBytes + int64(elements[count-1].end-elements[0].start)
	}
	var size int64
	samples = min(samples, count)
	for i := range samples {
		size += estimateMemory(list.Get(types.Int(i*count/samples)), samplesPerChild(samples))
	}
	return size * count / samples
}

// samplesPerChild returns the number of samples to take one level down. It shrinks, so that deep values stay cheap.
func samplesPerChild(samples int64) int64 { return max(samples/4, 1) }
