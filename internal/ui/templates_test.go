package ui

import (
	"fmt"
	"html/template"
	"io"
	"maps"
	rand "math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"text/template/parse"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/ui/layout"
)

// pageTypes has the type of the data that each page is rendered with.
var pageTypes = map[string]reflect.Type{
	lockedTemplate:    reflect.TypeFor[page[errorView]](),
	errorTemplate:     reflect.TypeFor[page[errorView]](),
	runsTemplate:      reflect.TypeFor[page[runListView]](),
	runTemplate:       reflect.TypeFor[page[runView]](),
	workflowsTemplate: reflect.TypeFor[page[workflowListView]](),
	workflowTemplate:  reflect.TypeFor[page[workflowView]](),
}

// html/template finds a misspelt field only when it executes the branch that has it. So this test renders the pages
// with random data until every branch of every template has been executed.
func TestEveryBranchOfEveryTemplateRenders(t *testing.T) {
	const maxRounds = 2000
	templates := parsePageTemplates()
	NewWithT(t).Expect(templates).To(HaveLen(len(pageTypes)))
	coverage := branchCoverage{unexecuted: sets.New[string]()}
	for _, pageTemplate := range templates {
		coverage.instrument(t, pageTemplate)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for round := 0; round < maxRounds && coverage.unexecuted.Len() > 0; round++ {
		for _, name := range slices.Sorted(maps.Keys(pageTypes)) {
			data := reflect.New(pageTypes[name]).Elem()
			fillRandomly(data, random)
			if err := templates[name].ExecuteTemplate(io.Discard, "frame", data.Interface()); err != nil {
				t.Fatalf("rendering the page %s: %v", name, err)
			}
		}
	}
	NewWithT(t).Expect(sets.List(coverage.unexecuted)).To(BeEmpty(),
		"these are unused, or need a string that is not in sampleStrings")
}

// branchCoverage tracks which templates, and which branches of if, with and range, have not been executed yet.
type branchCoverage struct {
	// unexecuted has their positions, as FILE:LINE:COLUMN.
	unexecuted sets.Set[string]
}

// instrument inserts an action at the start of each template and each branch, which reports that it was executed.
func (c branchCoverage) instrument(t *testing.T, pageTemplate *template.Template) {
	t.Helper()
	funcs := template.FuncMap{"executed": func(position string) bool {
		c.unexecuted.Delete(position)
		return true
	}}
	pageTemplate.Funcs(funcs)
	for _, defined := range pageTemplate.Templates() {
		// Each file is itself a template, which has nothing but definitions and is never executed.
		if defined.Tree == nil || strings.HasSuffix(defined.Name(), ".html") {
			continue
		}
		forEachBranch(defined.Tree.Root, func(branch *parse.ListNode) {
			position, _ := defined.Tree.ErrorContext(branch)
			c.unexecuted.Insert(position)
			// An action that declares a variable prints nothing, so it is valid anywhere in the HTML.
			probe, err := parse.Parse("probe", fmt.Sprintf("{{$probe := executed %q}}", position), "", "", funcs)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			branch.Nodes = slices.Concat(probe["probe"].Root.Nodes, branch.Nodes)
		})
	}
}

// forEachBranch calls visit for a list of nodes, and for each branch that is nested in it.
func forEachBranch(list *parse.ListNode, visit func(*parse.ListNode)) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branches parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branches = node.BranchNode
		case *parse.WithNode:
			branches = node.BranchNode
		case *parse.RangeNode:
			branches = node.BranchNode
		}
		forEachBranch(branches.List, visit)
		forEachBranch(branches.ElseList, visit)
	}
	visit(list)
}

// sampleStrings has the strings that select a particular branch. The empty string is repeated to make it more likely.
var sampleStrings = []string{
	"", "", "", sectionRuns, sectionWorkflows, sectionHistory, "Succeeded", "string", "integer",
}

// fillRandomly gives each exported field of a value either its zero value or some other value.
func fillRandomly(value reflect.Value, random *rand.Rand) {
	sampleString := func() string { return sampleStrings[random.IntN(len(sampleStrings))] }
	if value.Type() == reflect.TypeFor[pageURL]() {
		value.Set(reflect.ValueOf(pageURL{}.With("search", sampleString(), "workflow", sampleString())))
		return
	}
	switch value.Kind() {
	case reflect.Struct:
		for i := range value.NumField() {
			if declared := value.Type().Field(i); declared.IsExported() || declared.Anonymous {
				fillRandomly(value.Field(i), random)
			}
		}
	case reflect.Pointer:
		// A graph without a Drawing always has an Error, which random data would not guarantee.
		if random.IntN(3) > 0 || value.Type() == reflect.TypeFor[*layout.Drawing]() {
			value.Set(reflect.New(value.Type().Elem()))
			fillRandomly(value.Elem(), random)
		}
	case reflect.Slice:
		length := random.IntN(3)
		value.Set(reflect.MakeSlice(value.Type(), length, length))
		for i := range length {
			fillRandomly(value.Index(i), random)
		}
	case reflect.Map:
		if value.Type() == reflect.TypeFor[map[string]string]() && random.IntN(2) > 0 {
			value.Set(reflect.ValueOf(map[string]string{"key": "value"}))
		}
	case reflect.String:
		value.SetString(sampleString())
	case reflect.Bool:
		value.SetBool(random.IntN(2) > 0)
	case reflect.Int, reflect.Int32, reflect.Int64:
		value.SetInt(random.Int64N(3))
	default:
		// No template branches on a value of any other kind.
	}
}
