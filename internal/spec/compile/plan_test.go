package compile

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func mustPlan(t *testing.T, spec string) *Plan {
	t.Helper()
	plan, errs := Workflow(Definitions{Workflow: decode[v1alpha1.WorkflowSpec](t, spec)}, field.NewPath("spec"))
	if errs != nil {
		t.Fatal(errs)
	}
	return plan.Plan(v1alpha1.TemplateRef{})
}

func TestPlan(t *testing.T) {
	plan := mustPlan(t, `
params: [{name: tag, default: "${{ run.uid }}"}]
stages:
  - name: report
    needs: [ping, ping]
    container: {image: i, script: "echo ${{ stages.add-up.outputs.sum }}"}
  - {name: add-up, BOX, outputs: [{name: sum, value: "${{ stages.fetch.outputs.size + 1 }}"}, {name: file}]}
  - {name: fetch, http: {url: "http://h"}, outputs: [{name: size, value: "${{ size(response.body) }}"}]}
  - {name: ping, http: {url: "http://h"}}
outputs: [{name: pong, value: "${{ stages.ping.outputs.body }}"}]`)

	var got []string
	for _, node := range plan.SortedStages {
		line := node.Name
		for _, need := range node.Dependencies {
			line += " <" + need.Name
		}
		for _, output := range node.Outputs {
			line += fmt.Sprintf(" %s:%s", output.Name, output.Type)
		}
		got = append(got, line)
	}
	got = append(got, fmt.Sprint(plan.Stage("report").Reads, plan.OutputReads))
	want := []string{
		"fetch size:integer",
		"add-up <fetch sum:integer file:string",
		"ping body:string",
		"report <add-up <ping",
		"[stages.add-up.outputs.sum] [stages.ping.outputs.body]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBind(t *testing.T) {
	plan := mustPlan(t, `
stages: [{name: a, BOX}]
params:
  - {name: text, default: "$${{"}
  - {name: id, type: integer, default: 9007199254740993}
  - {name: next, type: integer, default: "${{ params.id + 1 }}", enum: [2, 9007199254740994]}
  - {name: all, default: "${{ run.name }} ${{ params }}"}`)
	for given, want := range map[string]string{
		`{}`:                          `r {"id":9007199254740993,"next":9007199254740994,"text":"${{"}`,
		`{id: "1", text: "${{ 1 }}"}`: `r {"id":1,"next":2,"text":"${{ 1 }}"}`,
		`{id: 5}`:                     "param next: the integer 6 is not allowed",
		`{id: x}`:                     "param id: must be an integer",
	} {
		var got string
		values := *decode[v1alpha1.Values](t, given)
		if bound, err := BindParams(plan.Params, values, &v1alpha1.RunVariables{Name: "r"}, nil); err != nil {
			got = err.Error()
		} else {
			_ = json.Unmarshal(bound["all"].Value.Raw, &got)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestDefaultsCannotGrowWithoutBound(t *testing.T) {
	spec := "stages: [{name: a, BOX}]\nparams:\n  - {name: p0, default: " + strings.Repeat("x", 1000) + "}"
	for i := range 20 {
		spec += fmt.Sprintf("\n  - {name: p%d, default: '${{ params.p%d }}${{ params.p%[2]d }}'}", i+1, i)
	}
	_, err := BindParams(mustPlan(t, spec).Params, nil, nil, nil)
	if err == nil || !strings.Contains(err.Error(), "together over the limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestCacheKeepsValidProgramsByHash(t *testing.T) {
	cache, spec := NewCache(), decode[v1alpha1.WorkflowSpec](t, "stages: [{name: a, BOX}]")
	_, hash := Definitions{Workflow: spec}.Encode()
	first, _ := cache.Workflow(Definitions{Workflow: spec}, nil)
	again, _ := cache.Workflow(Definitions{Workflow: spec.DeepCopy()}, nil)
	if first == nil || again != first || cache.Get(hash) != first {
		t.Errorf("got %p, then %p, and %p by hash", first, again, cache.Get(hash))
	}
	spec.Stages[0].Name = "B"
	plan, errs := cache.Workflow(Definitions{Workflow: spec}, nil)
	if plan != nil || len(errs) != 1 || first.Workflow.Stages[0].Name != "a" {
		t.Errorf("after an edit, got %v, %v, and the first plan has %v", plan, errs, first.Workflow)
	}
}

func stage(index int, needs ...int) v1alpha1.StageDefinition {
	definition := v1alpha1.StageDefinition{
		Name: fmt.Sprint("s", index),
		Work: v1alpha1.Work{Container: &v1alpha1.Container{Image: "i"}},
	}
	for _, need := range needs {
		definition.Needs = append(definition.Needs, fmt.Sprint("s", need))
	}
	return definition
}

func TestAnyGraphIsOrderedOrHasItsCycleNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var spec v1alpha1.WorkflowSpec
		for i := range rapid.IntRange(1, 8).Draw(t, "stages") {
			needs := rapid.SliceOfN(rapid.IntRange(0, max(i-1, 0)), min(i, 1), min(i, 3)).Draw(t, "needs")
			spec.Stages = append(spec.Stages, stage(i, needs...))
		}
		root, leaf := &spec.Stages[0], spec.Stages[len(spec.Stages)-1].Name
		cyclic := rapid.Bool().Draw(t, "cyclic")
		if cyclic {
			root.Needs = []string{leaf} // every stage needs the root
		}
		spec.Stages = rapid.Permutation(spec.Stages).Draw(t, "order")
		program, errs := Workflow(Definitions{Workflow: &spec}, field.NewPath("spec"))
		if cyclic {
			message := fmt.Sprint(errs)
			if !strings.Contains(message, "cycle") || !strings.Contains(message, "s0 -> "+leaf) {
				t.Fatalf("got %s", message)
			}
			return
		}
		if errs != nil {
			t.Fatal(errs)
		}
		plan := program.Plan(v1alpha1.TemplateRef{})
		if len(plan.SortedStages) != len(spec.Stages) {
			t.Fatalf("got %v", plan.SortedStages)
		}
		for i, node := range plan.SortedStages {
			for _, need := range node.Needs {
				if !slices.Contains(plan.SortedStages[:i], plan.Stage(need)) {
					t.Fatalf("%s comes before %s", node.Name, need)
				}
			}
		}
	})
}

func TestLimits(t *testing.T) {
	ring := func(size int) *v1alpha1.WorkflowSpec {
		var spec v1alpha1.WorkflowSpec
		for i := range size {
			spec.Stages = append(spec.Stages, stage(i, (i+1)%size))
		}
		return &spec
	}
	long := ring(1)
	long.Stages[0].Container.Script = strings.Repeat("x", MaxSpecSize)
	for want, spec := range map[string]*v1alpha1.WorkflowSpec{
		"stages[0].needs: -> s20 ... -> s0;": ring(MaxStages),
		"spec.stages: at most 2000":          ring(MaxStages + 1),
		"spec: limit of 1 MiB":               long,
	} {
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, "", errs, want)
	}
}
