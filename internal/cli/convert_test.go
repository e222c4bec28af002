package cli_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	exprlang "github.com/expr-lang/expr"
	. "github.com/onsi/gomega"
)

// TestConvertedWorkflowsDoWhatArgoWould converts and runs each file. Its comments give the expected result:
// `# exit: CODE`, `# prints: PATTERN` for the lines of logs in their order, `# also: PATTERN` and `# never: PATTERN`.
func TestConvertedWorkflowsDoWhatArgoWould(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Mood", "calm")
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, r.Method, " ", r.URL, " ", r.Header.Get("X-Who"))
	}))
	t.Cleanup(web.Close)
	paths, _ := filepath.Glob("testdata/argo/*.yaml") // the pattern is valid
	NewWithT(t).Expect(paths).NotTo(BeEmpty())
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			text, err := os.ReadFile(path)
			g.Expect(err).NotTo(HaveOccurred())
			input := strings.NewReplacer("$WEB", web.URL, "$DIR", t.TempDir()).Replace(string(text))
			converted := windlass(t, input, "convert", "-")
			g.Expect(converted.Code).To(BeZero())
			got := newSandbox(t).run(t, converted.Out, "-")
			said, order := got.Err+got.Out, ""
			claimPattern := regexp.MustCompile(`(?m)^# (exit|prints|also|never): (.*)$`)
			for _, claim := range claimPattern.FindAllStringSubmatch(string(text), -1) {
				switch claim[1] {
				case "exit":
					g.Expect(fmt.Sprint(got.Code)).To(Equal(claim[2]))
				case "prints":
					order += `(?s:.*)\| ` + claim[2] + `\n`
					g.Expect(said).To(MatchRegexp(order))
				case "also":
					g.Expect(said).To(MatchRegexp(claim[2]))
				default:
					g.Expect(said).NotTo(MatchRegexp(claim[2]))
				}
			}
		})
	}
}

// argoDAG generates a random DAG, and works out by Argo's rules which of its tasks run and whether it fails.
func argoDAG(random *rand.Rand, name string) (manifest string, ran []string, fails bool) {
	results, hasFailed, isParent := map[string]string{}, map[string]bool{}, map[string]bool{}
	var tasks []string
	for i := range 6 {
		task, env := fmt.Sprint("t", i), map[string]bool{}
		var depends, logic string
		for range min(i, random.IntN(4)) {
			parent := fmt.Sprint("t", random.IntN(i))
			asked := []string{"", "", "", "Succeeded", "Failed", "Skipped", "Omitted"}[random.IntN(7)]
			env[parent+asked] = results[parent] == asked ||
				asked == "" && (results[parent] == "Succeeded" || results[parent] == "Skipped")
			join := []string{" && ", " && ", " || ", " && !"}[random.IntN(4)]
			if depends == "" {
				join = ""
			}
			depends, logic = depends+join+strings.TrimSuffix(parent+"."+asked, "."), logic+join+parent+asked
			isParent[parent], hasFailed[task] = true, hasFailed[task] || hasFailed[parent]
		}
		nature := []string{"Succeeded", "Succeeded", "Failed", "Skipped"}[random.IntN(4)]
		templates := map[string]string{
			"Succeeded": "pass",
			"Failed":    "flop",
			"Skipped":   `pass, when: "{{workflow.namespace}} == none"`,
		}
		tasks = append(tasks, fmt.Sprintf("{name: %s, depends: %q, template: %s}", task, depends, templates[nature]))
		if holds, _ := exprlang.Eval(logic, env); holds == false {
			nature = "Omitted"
		}
		results[task] = nature
		if nature == "Succeeded" || nature == "Failed" {
			ran, hasFailed[task] = append(ran, name+"/"+task), nature == "Failed"
		}
	}
	for task := range results {
		fails = fails || hasFailed[task] && !isParent[task]
	}
	return fmt.Sprintf(`---
{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, templates: [
  {name: main, dag: {tasks: [%s]}},
  {name: pass, container: {image: x, command: [echo, ran]}},
  {name: flop, container: {image: x, command: [sh, -c, "echo ran; false"]}}]}}
`, name, strings.Join(tasks, ", ")), ran, fails
}

func TestConvertedDAGsRunTheSameTasksToTheSameEnd(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	var (
		input     string
		ran, ends []string
	)
	for i := range 30 {
		name := fmt.Sprint("dag", i)
		manifest, own, fails := argoDAG(random, name)
		input += manifest
		ran = slices.Concat(ran, own)
		ends = append(ends, name+map[bool]string{false: " Succeeded", true: " Failed"}[fails])
	}
	said := newSandbox(t).run(t, windlass(t, input, "convert", "-").Out, "-").Err
	found := func(pattern string) (matches []string) {
		for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(said, -1) {
			matches = append(matches, match[1])
		}
		return matches
	}
	g.Expect(found(`^\[(\S+)\] \| ran$`)).To(ConsistOf(ran))
	g.Expect(found(`^WorkflowRun (\S+ [A-Z]\w+)`)).To(ConsistOf(ends))
}

func TestConvertGoesOnPastWhatItCannot(t *testing.T) {
	const head = "---\napiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {name: %s}\n" +
		"spec: {entrypoint: a, templates: [{name: a, %s}]}\n"
	g, good := NewWithT(t), fmt.Sprintf(head, "good", "container: {image: 'alpine:3'}, metrics: {}")
	input := good + fmt.Sprintf(head, "bad", "data: {}")
	got := windlass(t, input, "convert", "-", "absent.yaml", "--image", "alpine=mirror.example.com/alpine:3")
	g.Expect(got).To(says(1,
		"^error: absent.yaml: no such",
		"^warning: standard input:5:77: custom metrics",
		"^error: standard input:10:35: a data template",
		"^1 object converted, 1 left out"))
	g.Expect(got.Out).To(And(ContainSubstring("mirror.example.com/alpine:3"), Not(ContainSubstring("bad"))))
	g.Expect(windlass(t, good, "convert", "-").Code).To(Equal(0))
	g.Expect(windlass(t, good, "convert", "-", "--strict").Code).To(Equal(1))
	g.Expect(windlass(t, configMap, "convert", "-")).To(says(1, "none of Argo's objects"))
}
