package ui

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestNewPager(t *testing.T) {
	for _, test := range []struct {
		page  string
		total int
		want  pager
	}{
		{"", 0, pager{First: 1}},
		{"", 120, pager{First: 1, Last: 50, Total: 120, NextLink: "?page=2"}},
		{"2", 120, pager{First: 51, Last: 100, Total: 120, PreviousLink: "?page=1", NextLink: "?page=3"}},
		{"99", 120, pager{First: 101, Last: 120, Total: 120, PreviousLink: "?page=2"}},
		{"-1", 50, pager{First: 1, Last: 50, Total: 50}},
	} {
		NewWithT(t).Expect(newPager(pageURL{}.With("page", test.page), test.total)).To(Equal(test.want))
	}
}

func TestASingleFailureIsVisibleAndStaysInsideTheProgressBar(t *testing.T) {
	g := NewWithT(t)
	bar := newProgressBar(&v1alpha1.LoopStatus{Total: 1_000_000, Succeeded: 999_999, Failed: 1})
	g.Expect(bar.Ended).To(Equal(1_000_000))
	g.Expect(bar.Segments).To(HaveExactElements(
		HaveField("Class", "succeeded"),
		barSegment{Class: "failed", X: 100 - minSegmentWidth, Width: minSegmentWidth}))
}

func TestTextFormats(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{formatDuration(250 * time.Millisecond), "250ms"},
		{formatDuration(1590 * time.Millisecond), "1.5s"},
		{formatDuration(200 * time.Second), "3m20s"},
		{shortenMiddle("deploy-to-europe-2", 9), "deplo…e-2"},
		{shortenMiddle("déploy", 6), "déploy"},
		{waitLabel("ImagePull"), "image pull"},
		{cleanLogLine("10%\r50%\r\x1b[1m100%\x1b[0m\r"), "100%"},
	} {
		NewWithT(t).Expect(test.got).To(Equal(test.want))
	}
}
