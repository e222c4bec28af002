package expr_test

import (
	"encoding/json"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

func quoted(text string) v1alpha1.Value {
	raw, _ := json.Marshal(text)
	return v1alpha1.Value{Raw: raw}
}

func file(key, sum string) v1alpha1.Value {
	return v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: key, SHA256: sum}}.Value()
}

// newVarsWithValues returns a scope whose params and outputs of stage a are these values, stored as outputs are.
func newVarsWithValues(g Gomega, store *memorystore.Store, values map[string]v1alpha1.TypedValue) expr.Vars {
	for name, typed := range values {
		value, err := expr.FromValue(typed.Value)
		g.Expect(err).NotTo(HaveOccurred())
		typed.Value, err = expr.Vars{}.WithStore(store).EncodeOrSave(value, expr.MaxInlineSize)
		g.Expect(err).NotTo(HaveOccurred())
		values[name] = typed
	}
	vars, err := expr.NewVars(&v1alpha1.ExpressionScope{
		Stages: map[string]v1alpha1.StageVariables{"a": {Outputs: values}},
	})
	g.Expect(err).NotTo(HaveOccurred())
	return vars.WithStore(store)
}

func TestALargeValueReadsAsASmallOneAndIsLoadedOnlyThen(t *testing.T) {
	g, store := NewWithT(t), &memorystore.Store{}
	long := strings.Repeat("é\n\"", 30_000)
	vars := newVarsWithValues(g, store, map[string]v1alpha1.TypedValue{
		"text": {Value: quoted(long)}, "small": {Value: quoted("s")},
		"numbers": {
			Type:  v1alpha1.TypeNumber,
			Value: v1alpha1.Value{Raw: []byte("[" + strings.Repeat("1,", 40_000) + "null]")},
		},
	})
	g.Expect(store.Saved).To(ConsistOf(BeEquivalentTo(long), HavePrefix("[1,1,")))

	g.Expect(vars.Render("${{ stages.a.outputs.small }}")).To(Equal("s"))
	passed, err := vars.RenderKeepingRef(quoted("${{ stages.a.outputs.text }}"))
	g.Expect(expr.AsRef(passed), err).To(HaveField("Type", v1alpha1.TypeString))
	g.Expect(store.Loads).To(BeZero())

	for source, want := range map[string]string{
		"stages.a.outputs.text":                              long,
		"size(stages.a.outputs.text)":                        "90000",
		"has(stages.a.outputs.text)":                         "true",
		"stages.a.outputs.?text.orValue('').size()":          "90000",
		"stages.a.outputs.numbers[0] / 2.0":                  "0.5",
		"size(toJSON(stages.a.outputs)) > 200000":            "true",
		"size(stages.a.outputs[true ? 'numbers' : 'small'])": "40001",
	} {
		g.Expect(vars.Render("${{ "+source+" }}")).To(Equal(want), source)
	}
	_, err = vars.WithStore(&memorystore.Store{}).Render("${{ stages.a.outputs.text }}")
	g.Expect(err).To(MatchError("reading stages.a.outputs.text: it is gone"))
}

func TestTheLimitOfAValueIsOnItsText(t *testing.T) {
	g, vars := NewWithT(t), expr.Vars{}.WithStore(&memorystore.Store{})
	stored, err := vars.EncodeOrSave(types.String(strings.Repeat("\n", expr.MaxValueSize)), expr.MaxInlineSize)
	g.Expect(stored.Ref(), err).To(HaveField("Size", int64(expr.MaxValueSize)))
	_, err = vars.EncodeOrSave(types.String(strings.Repeat("x", expr.MaxValueSize+1)), expr.MaxInlineSize)
	g.Expect(err).To(MatchError(expr.ErrTooLarge))
}

func TestDataCannotPassForAnArtifactOrAReference(t *testing.T) {
	g := NewWithT(t)
	location := &v1alpha1.HTTPLocation{URL: "http://h", SecretRef: &v1alpha1.SecretRef{Name: "s"}}
	forged := v1alpha1.Artifact{Location: &v1alpha1.Location{HTTP: location}}.Value()
	forgedRef := v1alpha1.ValueRef{Type: "string"}.Value()
	for _, text := range []string{string(forged.Raw), "[" + string(forged.Raw) + "]", string(forgedRef.Raw)} {
		parsed, err := expr.ParseJSON([]byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		loaded, err := expr.DecodeRef(v1alpha1.ValueRef{Type: v1alpha1.TypeArray}, []byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		for _, value := range []ref.Val{parsed, loaded} {
			g.Expect(expr.ContainsArtifacts(value)).To(BeFalse())
			_, err = expr.ToJSON(value)
			g.Expect(err).To(MatchError(ContainSubstring("is reserved")))
		}
	}
}

func TestArtifactsSurviveBeingStored(t *testing.T) {
	g, store := NewWithT(t), &memorystore.Store{}
	many := "[" + strings.Repeat(string(file("k", "sum").Raw)+",", 1000) + "null]"
	vars := newVarsWithValues(g, store, map[string]v1alpha1.TypedValue{
		"one": {Value: file("elsewhere", "sum")}, "many": {Value: v1alpha1.Value{Raw: []byte(many)}},
		"none": {Type: v1alpha1.TypeArtifact, Value: v1alpha1.Value{Raw: []byte("[]")}},
	})
	for _, name := range []string{"one", "many", "none", "many[3]"} {
		value, err := vars.RenderKeepingRef(quoted("${{ stages.a.outputs." + name + " }}"))
		g.Expect(expr.ContainsArtifacts(value), err).To(BeTrue(), name)
	}
	g.Expect(vars.Render("${{ stages.a.outputs.one == stages.a.outputs.many[0] }}")).To(Equal("true"))
	_, err := vars.Render("${{ stages.a.outputs.one }}")
	g.Expect(err).To(MatchError(expr.ErrArtifactAsText))
	_, err = vars.Render("${{ stages.a.outputs.many }}")
	g.Expect(err).To(MatchError(expr.ErrArtifactAsText))

	list, _ := vars.RenderKeepingRef(quoted("${{ stages.a.outputs.many }}"))
	g.Expect(vars.ListBlobs(expr.AsRef(list).Value())).To(HaveLen(1001))
}

func TestAFingerprintGoesByWhatIsRenderedAndByContent(t *testing.T) {
	g := NewWithT(t)
	sum := func(text, word, key, content string) string {
		fingerprint := expr.NewFingerprint()
		values := map[string]v1alpha1.TypedValue{"word": {Value: quoted(word)}, "file": {Value: file(key, content)}}
		fingerprint.AddValue(quoted(text), newVarsWithValues(g, &memorystore.Store{}, values))
		g.Expect(fingerprint.Err).NotTo(HaveOccurred())
		return fingerprint.Sum()
	}
	g.Expect(sum("a ${{ stages.a.outputs.word }}", "b", "k", "c")).To(Equal(sum("a b", "other", "k", "c")))
	const artifact, late = "${{ stages.a.outputs.file }}", "${{ response.body + stages.a.outputs.word }}"
	g.Expect(sum(artifact, "", "k", "c")).To(And(
		Equal(sum(artifact, "", "moved", "c")),
		Not(Equal(sum(artifact, "", "k", "changed"))),
	))
	g.Expect(sum(late, "b", "k", "c")).To(And(
		Equal(sum(late, "b", "k", "changed")),
		Not(Equal(sum(late, "changed", "k", "c"))),
	))
}
