package expr

import (
	"runtime"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	. "github.com/onsi/gomega"
)

func TestTheEstimateIsNearTheMemoryThatAValueTakes(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // what earlier tests left in a sync.Pool takes two collections to go
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	vars := Vars{"text": types.String("[" + strings.Repeat(`{"name":"some-file.csv","size":1},`, 100_000) + "0]")}
	for _, source := range []string{
		"range(500000)", "fromJSON(text)", "range(20000).map(i, {'shard': i, 'name': 'part-' + string(i)})",
	} {
		g := NewWithT(t)
		parsed, err := Parse(source)
		g.Expect(err).NotTo(HaveOccurred())
		before := heap()
		value, err := parsed.Eval(vars)
		g.Expect(err).NotTo(HaveOccurred())
		taken := heap() - before
		g.Expect(EstimateMemory(value)).To(And(BeNumerically(">", taken/2), BeNumerically("<", taken*3)), source)
	}
}
