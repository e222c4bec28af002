package memory

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	. "github.com/onsi/gomega"
)

func TestPressureFollowsTheShareOfTheLimit(t *testing.T) {
	g := NewWithT(t)
	for used, want := range map[int64]Pressure{0: Low, 499: Low, 500: High, 699: High, 700: Critical, 2000: Critical} {
		g.Expect(Gauge{Limit: 1000, Used: func() int64 { return used }}.Pressure()).To(Equal(want), "with %d", used)
	}
	g.Expect(Gauge{}.Pressure()).To(Equal(Low))
}

func TestTheGaugeOfAProcessFollowsItsContainer(t *testing.T) {
	g := NewWithT(t)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	g.Expect(NewProcessGauge().Pressure()).To(Equal(Low))

	SetLimitForContainer(160 << 20)
	SetLimitForContainer(1 << 30)
	gauge := NewProcessGauge()
	g.Expect(gauge.Limit).To(BeEquivalentTo(80<<20), "a limit that is set already stays")

	held := make([]byte, 60<<20)
	runtime.GC()
	g.Expect(gauge.Pressure()).To(Equal(Critical))
	runtime.KeepAlive(held)
	runtime.GC()
	g.Expect(gauge.Pressure()).To(Equal(Low))
}
