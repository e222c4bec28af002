package runtree_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

func TestFind(t *testing.T) {
	objects := runtreetest.New(t)
	run := addRelease(objects, `{phase: Running}`)
	objects.Stage(run, "build", `{status: {phase: Running, loop: {total: 3}, items: [{index: 0, phase: Running}]}}`)
	deploy := objects.Stage(run, "deploy", `{spec: {uses: {template: deploy}}, status: {phase: Running, attempt: 1}}`)
	objects.NestedRun(deploy, runningRun)
	root := objects.Node(run, "")

	for path, test := range map[string]struct {
		found, mayAppear bool
		wantErr          string
	}{
		"":              {found: true},
		"build#0":       {found: true},
		"deploy/push":   {found: true},
		"build#2":       {mayAppear: true},
		"build#3":       {wantErr: "has no item #3: it has 3"},
		"biuld":         {wantErr: `did you mean "build"`},
		"deploy/pull":   {wantErr: `stage deploy has no stage "pull"`},
		"deploy@2/push": {wantErr: "has no nested run of attempt 2"},
		"announce#0":    {wantErr: "has no items"},
		"announce/x":    {wantErr: "has run no stages of its own"},
	} {
		t.Run(path, func(t *testing.T) {
			g := NewWithT(t)
			pattern, err := runtree.ParsePattern(path)
			g.Expect(err).NotTo(HaveOccurred())

			nodes, mayAppear, err := pattern.Find(root)

			if test.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(mayAppear).To(Equal(test.mayAppear))
			if test.found {
				g.Expect(nodes).To(HaveExactElements(HaveField("Path", path)))
			} else {
				g.Expect(nodes).To(BeEmpty())
			}
		})
	}
}

func TestParsePatternRefusesWhatIsNoPath(t *testing.T) {
	for _, text := range []string{"a/", "#1", "a#x", "a#-1", "a@0", "a@1#2"} {
		_, err := runtree.ParsePattern(text)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("is not the path of a stage")), text)
	}
}

func TestCovers(t *testing.T) {
	for _, test := range []struct {
		pattern, path string
		want          bool
	}{
		{"", "a/b", true},
		{"a", "a#1/b", true},
		{"a/b", "a#1/b#2", true},
		{"a#1", "a#10", false},
		{"a", "ab", false},
		{"a/b", "a", false},
		{"a@1", "a", false},
	} {
		g := NewWithT(t)
		pattern, err := runtree.ParsePattern(test.pattern)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(pattern.Covers(test.path)).To(Equal(test.want), "%+v", test)
	}
}
