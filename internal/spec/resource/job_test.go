package resource

import (
	"encoding/json"
	"flag"
	"testing"

	"cel.dev/cel-go/common/types"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func text(s string) *v1alpha1.Value {
	data, _ := json.Marshal(s)
	return &v1alpha1.Value{Raw: data}
}

func newJob(block v1alpha1.Resource, v string) (*Job, error) {
	return NewJob(&v1alpha1.Work{Resource: &block}, &v1alpha1.ExpressionScope{}, expr.Vars{"v": types.String(v)})
}

const header = "apiVersion: v1\nkind: K\nmetadata: {name: a}\n"

func TestAValueCannotChangeTheStructureOfText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "  ", "kind: X", "---", "'", `"`, "#", "${{ 1 }}", "$(A)", "*a", "{", "true", "1", "é",
	})
	rapid.Check(t, func(t *rapid.T) {
		var v string
		for _, piece := range rapid.SliceOf(pieces).Draw(t, "pieces") {
			v += piece
		}
		manifest := text(header + "a: ${{ v }}\nb: '<${{ v }}>'\nc: |\n  ${{ v }}\n")
		job, err := newJob(v1alpha1.Resource{Action: "create", Manifest: manifest}, v)
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(decodeJSON(*job.Manifest)).To(Equal(map[string]any{
			"apiVersion": "v1",
			"kind":       "K",
			"metadata":   map[string]any{"name": "a"},
			"a":          v,
			"b":          "<" + v + ">",
			"c":          v + "\n",
		}))
	})
}

func TestAnIntegerThatKubernetesWouldRoundIsNotSent(t *testing.T) {
	manifest := text(header + "id: ${{ fromJSON(v) }}")
	_, err := newJob(v1alpha1.Resource{Action: "create", Manifest: manifest}, "18446744073709551615")
	NewWithT(t).Expect(err).
		To(MatchError(ContainSubstring("resource.manifest.id: Invalid value: Kubernetes would round")))
}

func TestEachFormOfAManifestGivesTheSameObject(t *testing.T) {
	const want = `{"apiVersion":"v1","kind":"K","metadata":{"name":"a"},"num":9007199254740993}`
	for _, manifest := range []*v1alpha1.Value{
		{Raw: []byte(`{"apiVersion":"v1","kind":"K","metadata":{"name":"a"},"num":"${{ 9007199254740992 + 1 }}"}`)},
		text(want),
		text(header + "num: ${{ 9007199254740993 }}"),
		text("\ufeff---\r\n# note\r\n---\r\n" +
			"apiVersion: v1\r\nkind: K\r\nmetadata: {name: a}\r\nnum: 9007199254740993\r\n---\r\n"),
		text("${{ {'apiVersion': 'v1', 'kind': 'K', 'metadata': {'name': 'a'}, 'num': 9007199254740993} }}\n"),
		text("${{ v }}"),
	} {
		job, err := newJob(v1alpha1.Resource{Action: "create", Manifest: manifest}, header+"num: 9007199254740993")
		if err != nil || string(job.Manifest.Raw) != want {
			t.Errorf("%s gives %+v, %v", manifest.Raw, job, err)
		}
	}
}

func TestAValueCannotWidenATarget(t *testing.T) {
	for _, each := range []struct{ name, selector, v, refusal string }{
		{selector: "app=${{ v }}", v: "web-1.2"},
		{selector: "${{ raw(v) }}", v: "app in (a,b)"},
		{name: "${{ v }}", v: "a"},
		{selector: "app in (${{ v }})", v: "a,b", refusal: "could change what is selected"},
		{selector: "app${{ v }}", v: "!=a", refusal: "could change what is selected"},
		{selector: "app!=${{ v }}", refusal: "could change what is selected"},
		{selector: "${{ raw(v) }}", refusal: "cannot be empty"},
		{selector: "${{ raw(v) }}", v: " ", refusal: "would select everything"},
		{name: "${{ v }}", refusal: "cannot be empty"},
		{name: "${{ v }}", v: "../secrets/a", refusal: "cannot name an object"},
	} {
		target := &v1alpha1.ResourceTarget{APIVersion: "v1", Kind: "Pod", Name: each.name, Selector: each.selector}
		_, err := newJob(v1alpha1.Resource{Action: "delete", Target: target}, each.v)
		if g := NewWithT(t); each.refusal == "" {
			g.Expect(err).NotTo(HaveOccurred(), "%+v", each)
		} else {
			g.Expect(err).To(MatchError(ContainSubstring(each.refusal)), "%+v", each)
		}
	}
}
