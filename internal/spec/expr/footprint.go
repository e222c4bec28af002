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

// Footprint estimates the bytes of memory that a value takes. It goes by a sample of each long list.
func Footprint(value ref.Val) int64 {
	const samples = 64
	return footprint(value, samples)
}

func footprint(value ref.Val, samples int64) int64 {
	switch typed := value.(type) {
	case types.String:
		return scalarBytes + int64(len(typed))
	case traits.Lister:
		return listBytes + elementsFootprint(typed, samples)
	case traits.Mapper:
		var seen, size int64
		for keys := typed.Iterator(); seen < samples && keys.HasNext() == types.True; seen++ {
			key := keys.Next()
			size += footprint(key, 1) + footprint(typed.Get(key), fewer(samples))
		}
		return mapBytes + size*int64(typed.Size().(types.Int))/max(seen, 1)
	}
	return scalarBytes
}

func elementsFootprint(list traits.Lister, samples int64) int64 {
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
		size += footprint(list.Get(types.Int(i*count/samples)), fewer(samples))
	}
	return size * count / samples
}

// fewer is the number of samples one level down. It keeps the work bounded however deep a value is.
func fewer(samples int64) int64 { return max(samples/4, 1) }
