package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// About how many bytes the parts of a value take in memory, besides their content.
const (
	scalarBytes = 32
	listBytes   = 96
	mapBytes    = 400
)

// EstimateMemory estimates the bytes of memory that a value takes. It goes by a sample of each long list.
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
		var seen, size int64
		for keys := typed.Iterator(); seen < samples && keys.HasNext() == types.True; seen++ {
			key := keys.Next()
			size += estimateMemory(key, 1) + estimateMemory(typed.Get(key), samplesPerChild(samples))
		}
		return mapBytes + size*int64(typed.Size().(types.Int))/max(seen, 1)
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
	case []span: // a part of a large value, which stays text
		return count*wordBytes + int64(elements[count-1].end-elements[0].start)
	}
	var size int64
	samples = min(samples, count)
	for i := range samples {
		size += estimateMemory(list.Get(types.Int(i*count/samples)), samplesPerChild(samples))
	}
	return size * count / samples
}

// samplesPerChild is the number of samples one level down. It keeps the work bounded however deep a value is.
func samplesPerChild(samples int64) int64 { return max(samples/4, 1) }
