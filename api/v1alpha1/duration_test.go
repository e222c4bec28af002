package v1alpha1

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestADurationCanHaveDays(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[Duration]time.Duration{
		"90s":      90 * time.Second,
		"7d":       168 * time.Hour,
		"1.5d":     36 * time.Hour,
		"1d12h30m": 36*time.Hour + 30*time.Minute,
		"-1d1h":    -25 * time.Hour,
		"0d":       0,
	} {
		g.Expect(text.Parse()).To(Equal(want), string(text))
	}
	for _, text := range []Duration{"", "d", "1", "1d1", "1h1d", "1d-1h", "1 d", "1days", "200000d", "106751d24h"} {
		g.Expect(text.Parse()).Error().To(HaveOccurred(), string(text))
	}
}
