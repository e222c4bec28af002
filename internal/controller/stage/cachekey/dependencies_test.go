package cachekey

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/test/literal"
)

const volumes = `
volumes:
  - {name: scratch, emptyDir: {}}
  - {name: settings, configMap: {name: mounted}}
  - {name: keys, secret: {secretName: mounted}}
  - {name: both, projected: {sources: [{configMap: {name: projected}}, {secret: {name: projected}}]}}
  - {name: tools, image: {reference: tools}}
  - {name: host, hostPath: {path: /data}}
  - {name: shared, persistentVolumeClaim: {claimName: shared}}
`

// dependenciesOf returns the dependencies of a workflow's first stage, in the run with the given name.
func dependenciesOf(t *testing.T, run, workflow string, used map[string]v1alpha1.WorkflowSpec) Dependencies {
	t.Helper()
	g := NewWithT(t)
	written := literal.Decode[v1alpha1.WorkflowSpec](t, volumes+workflow)
	program, errs := compile.Workflow(compile.Definitions{Workflow: written, Used: used}, nil)
	g.Expect(errs).To(BeEmpty(), workflow)
	plan := program.Plan(v1alpha1.TemplateRef{})
	in := &dag.Input{Plan: plan, Run: &v1alpha1.RunVariables{Name: run, UID: run}}
	g.Expect(in.ApplyPlanSettings("")).To(Succeed())
	in.Inherited.Volumes = plan.Volumes

	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s"}}
	stage.Labels = map[string]string{v1alpha1.LabelRun: run}
	spec, err := in.PreviewStageSpec(plan.Stages[0])
	g.Expect(err).NotTo(HaveOccurred())
	launch, err := (&graphWalker{graphLaunch: attempt.Launch{Stage: stage, Vars: expr.Vars{}}}).firstLaunch(spec)
	g.Expect(err).NotTo(HaveOccurred())
	var graph *Graph
	if uses := launch.Spec.Origin.Graph; uses != nil {
		graph = &Graph{Program: program, Plan: program.Plan(*uses)}
	}
	return FindDependencies(launch, graph)
}

func summary(d Dependencies) string {
	found := sets.New[string]()
	for _, object := range d.Objects {
		found.Insert(object.Kind + "/" + object.Name)
	}
	for _, image := range d.Images {
		found.Insert("image/" + image.Name)
	}
	for _, claim := range d.WrittenClaims {
		found.Insert("writes/" + claim)
	}
	text := strings.Join(sets.List(found), " ")
	if d.UnknownInput != "" {
		text += "; unknown: " + d.UnknownInput
	}
	if d.UncacheableReason != "" {
		text += "; never: " + d.UncacheableReason
	}
	return strings.TrimPrefix(text, "; ")
}

func mounting(volume, more string) string {
	return fmt.Sprintf(`container: {image: "i:1", volumeMounts: [{name: %s, mountPath: /m%s}]}`, volume, more)
}

func reading(field string) string {
	return `container: {image: "i:1", env: [{name: V, valueFrom: {fieldRef: {fieldPath: "` + field + `"}}}]}`
}

// asOnlyStage returns a workflow with a single stage.
func asOnlyStage(stage string) string { return "stages: [{name: a, " + stage + "}]" }

// inGraph returns a workflow in which the stage is nested two graphs deep.
func inGraph(stage string) string {
	return `
templates:
  - {name: outer, stages: [{name: middle, uses: {template: inner}}]}
  - {name: inner, stages: [{name: a, ` + stage + `}]}
stages: [{name: top, uses: {template: outer}}]`
}

func TestWhatAStageDependsOn(t *testing.T) {
	const (
		box    = `container: {image: "i:1", script: "true"}`
		header = `headers: [{name: A, valueFrom: {secretKeyRef: {name: "${{ 'hea' + 'der' }}", key: k}}}]`
		commit = "a94a8fe5ccb19ba61c4c0873d391e987982fbbd3"
	)
	for _, c := range []struct{ stage, want string }{
		{box, "^$"},
		{`container: {image: "i:1", envFrom: [{configMapRef: {name: a}}, {secretRef: {name: b}}]}`,
			"^ConfigMap/a Secret/b$"},
		{`steps: [{name: one, image: "i:1", env: [{name: V, valueFrom: {configMapKeyRef: {name: a, key: k}}}]},
		  {name: two, image: "i:1", env: [{name: V, valueFrom: {secretKeyRef: {name: b, key: k}}}]}]`,
			"^ConfigMap/a Secret/b$"},
		{box + `, pod: {initContainers: [{name: c, image: "i:1", envFrom: [{configMapRef: {name: a}}]}],
		  sidecars: [{name: d, image: "i:1", envFrom: [{secretRef: {name: b}}]}]}`, "^ConfigMap/a Secret/b$"},
		{box + `, pod: {patch: {containers: [{name: main, envFrom: [{secretRef: {name: a}}]}]}}`, "^Secret/a$"},

		{mounting("scratch", ""), "^$"},
		{mounting("settings", ""), "^ConfigMap/mounted$"},
		{mounting("keys", ""), "^Secret/mounted$"},
		{mounting("both", ""), "^ConfigMap/projected Secret/projected$"},
		{mounting("tools", ""), "^image/tools$"},
		{mounting("host", ""), "^unknown: .* mounts the volume host"},
		{mounting("shared", ""), "^writes/shared; unknown: .* mounts the volume shared"},
		{mounting("shared", ", readOnly: true"), "^unknown: .* mounts the volume shared"},

		{`container: {image: "host:5000/i"}`, "^image/host:5000/i$"},
		{`container: {image: "i:latest"}`, "^image/i:latest$"},
		{`container: {image: "i:1", imagePullPolicy: Always}`, "^image/i:1$"},
		{`container: {image: i, imagePullPolicy: IfNotPresent}`, "^$"},
		{`container: {image: "i@sha256:0", imagePullPolicy: Always}`, "^$"},

		{reading("metadata.namespace"), "^$"},
		{reading("metadata.name"), "^unknown: .* reads metadata.name"},
		{reading("metadata.labels['injected']"), "^unknown: .* reads metadata.labels"},
		{`container: {image: "i:1", args: ["${{ pod.name }}"]}`, "^unknown: .* reads pod.name"},

		{box + `, inputs: [{name: a, git: {url: "http://h", revision: ` + commit + `, secretRef: {name: git}}}]`,
			"^Secret/git$"},
		{box + `, inputs: [{name: a, http: {url: "http://h"}}]`, "^unknown: .* input a from a location"},

		{`http: {urlFrom: {secretKeyRef: {name: url, key: k}}, ` + header + `}`, "^Secret/header Secret/url$"},
		{`delegate: {url: "http://h", ` + header + `}`, "^Secret/header$"},
		{`resource: {action: get, target: {apiVersion: v1, kind: ConfigMap, name: a}}`, "^unknown: .* acts on objects"},
		{`resource: {action: create, owned: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}`,
			"^never: .* deleted with its run"},
	} {
		stage := strings.ReplaceAll(c.stage, "\n\t\t", "")
		for _, workflow := range []string{asOnlyStage(stage), inGraph(stage)} {
			NewWithT(t).Expect(summary(dependenciesOf(t, "r", workflow, nil))).To(MatchRegexp(c.want), workflow)
		}
	}
}

func TestWhatAGraphDependsOn(t *testing.T) {
	const (
		first = `{name: first, container: {image: "i:1", script: "true"},
    outputs: [{name: o}, {name: file, type: artifact}]}`
		leaf = `{name: leaf, params: [{name: text, default: ""}, {name: map, default: "m-${{ params.text }}"}],
    container: {image: "i:1", args: ["${{ params.text }}"], envFrom: [{configMapRef: {name: "${{ params.map }}"}}]}}`
		reader = `{name: reader, params: [{name: file, type: artifact}],
    inputs: [{name: data, value: "${{ params.file }}"}], container: {image: "i:1", script: "true"}}`
	)
	library := map[string]v1alpha1.WorkflowSpec{"library": *literal.Decode[v1alpha1.WorkflowSpec](t, `
defaults: {pod: {sidecars: [{name: proxy, image: proxy}]}}
templates: [{name: lent, container: {image: "i:1"}}]
volumeClaims: [{name: own, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`+asOnlyStage(mounting("own", "")))}
	for _, c := range []struct{ stage, want string }{
		{`uses: {template: leaf}, with: {text: "${{ params.p }}"}`, "^ConfigMap/m-given$"},
		{`uses: {template: leaf}, with: {text: "${{ stages.first.outputs.o }}", map: fixed}`, "^ConfigMap/fixed$"},
		{
			`uses: {template: leaf}, with: {text: "${{ stages.first.outputs.o }}"}`,
			"unknown: its stage a takes an image",
		},
		{`forEach: [i], container: {image: "${{ item }}"}`, "unknown: its stage a takes an image"},
		{`uses: {template: reader}, with: {file: "${{ stages.first.outputs.file }}"}`, "^$"},
		{`uses: {template: reader}, with: {file: {http: {url: "http://h"}}}`, "^unknown: .* from a location"},
		{`uses: {template: reader}, with: {file: {s3: {bucket: b, key: "${{ stages.first.outputs.o }}"}}}`,
			"^unknown: .* may pass a location"},
		{`when: params.p != "", uses: {template: graph}, with: {p: "${{ params.p.substring(1) }}"}`, "^$"},
		{`uses: {workflow: library}`, "^image/proxy$"},
		{`uses: {workflow: library, template: lent}`, "^image/proxy$"},
		{`approval: {}`, "^unknown: its stage a asks a person"},
		{
			`container: {image: "i:1", script: "true"}, ` +
				`outputs: [{name: o, type: artifact, to: {http: {url: "http://h"}}}]`,
			"^never: its stage a sends",
		},
	} {
		workflow := `
templates:
  - ` + leaf + `
  - ` + reader + `
  - {name: graph, params: [{name: p}], stages: [` + first + `, {name: a, ` + c.stage + `}]}
stages: [{name: top, uses: {template: graph}, with: {p: given}}]`
		NewWithT(t).Expect(summary(dependenciesOf(t, "r", workflow, library))).To(MatchRegexp(c.want), c.stage)
	}
}

func TestAPluginIsKnownOnlyIfItsContainerSaysAll(t *testing.T) {
	for container, known := range map[string]bool{
		`{image: "i:1", env: [{name: A, value: b}]}`:        true,
		`{image: "i:1", envFrom: [{secretRef: {name: a}}]}`: false,
		`{image: i}`: false,
	} {
		var d Dependencies
		d.AddPlugin("p", literal.Decode[corev1.Container](t, container))
		allKnown := d.UnknownInput == ""
		NewWithT(t).Expect(allKnown).To(Equal(known), container)
		NewWithT(t).Expect(d.KeyParts).To(ContainElement(ContainSubstring(`"image":"i`)))
	}
}

func TestTwoRunsDifferOnlyWhereTheirNameIsRead(t *testing.T) {
	const labelled = `pod: {labels: {run: "${{ run.name }}"}}, `
	for workflow, differ := range map[string]bool{
		asOnlyStage(labelled + `container: {image: "i:1"}`):                  false,
		asOnlyStage(labelled + reading("metadata.labels['run']")):            true,
		asOnlyStage(reading("metadata.labels['windlass.dev/run']")):          true,
		inGraph(`container: {image: "i:1"}`):                                 false,
		inGraph(`container: {image: "i:1", args: ["${{ run.namespace }}"]}`): false,
		inGraph(`container: {image: "i:1", args: ["${{ run.name }}"]}`):      true,
		inGraph(`when: run.uid == "a", sleep: 1s`):                           true,
		inGraph(`container: {image: "i:1"}`) + `
defaults: {pod: {annotations: {a: "${{ run.name }}"}}}`: true,
	} {
		one, other := dependenciesOf(t, "a", workflow, nil), dependenciesOf(t, "b", workflow, nil)
		if (fmt.Sprint(one.KeyParts) != fmt.Sprint(other.KeyParts)) != differ {
			t.Errorf("%s\nhas the facts %q and %q", workflow, one.KeyParts, other.KeyParts)
		}
	}
}
