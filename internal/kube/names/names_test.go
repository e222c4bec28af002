package names

import (
	"flag"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestNamesAreValidAndDistinct(t *testing.T) {
	const label = `[a-z0-9]([-a-z0-9]{0,60}[a-z0-9])?`
	rapid.Check(t, func(t *rapid.T) {
		run := rapid.StringMatching(label+`(\.`+label+`){0,3}`).Draw(t, "run")
		stage := rapid.StringMatching(label).Draw(t, "stage")
		number := rapid.Int32Range(0, 1<<30).Draw(t, "number")
		seen := map[string]bool{}
		for _, name := range []string{
			Stage(run, "u", stage, 0), Stage(run, "u", stage+"x", 0), Stage(run, "v", stage, 0),
			Launch(run, "u", number), Launch(run, "u", number+1), Launch(run, "v", number),
			Revision(run, "u", "#1"), Revision(run, "u", "#2"),
		} {
			if problems := validation.IsDNS1123Label(name); problems != nil || seen[name] {
				t.Fatalf("%s: taken: %t, %v", name, seen[name], problems)
			}
			seen[name] = true
		}
		if got := LaunchNumberOf(Launch(run, "u", number)); got != number {
			t.Fatalf("the launch's number reads back as %d", got)
		}
		got := LabelValue(run)
		if validation.IsValidLabelValue(got) != nil || got == LabelValue(run+"x") || len(run) <= 63 && got != run {
			t.Fatalf("the label is %s", got)
		}
	})
}

// Names must not change between versions: an upgraded manager would not find its pods, and would run them again.
func TestNamesNeverChange(t *testing.T) {
	stage := Stage(strings.Repeat("a.", 124)+"bb", "run-uid", "unit-test", 0)
	got, want := Launch(stage, "stage-uid", 2), "a-a-a-a-a-a-a-a-a-a-a-a-a-a-a-unit-test-jgvgh63tjx-prmt2-2"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTruncate(t *testing.T) {
	if got := Truncate("さよなら", 10) + Truncate("ok\xff", 10); got != "さよ...ok?" {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		text, limit := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), rapid.IntRange(3, 20).Draw(t, "limit")
		if got := Truncate(text, limit); len(got) > limit || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
	})
}
