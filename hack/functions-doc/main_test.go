package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"windlass.dev/windlass/internal/spec/expr"
)

func TestEveryFunctionIsDescribedOnThePage(t *testing.T) {
	want, err := renderPage(expr.Functions())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"sortBy", "flatten", "math.greatest", "has", "strftime"} {
		if !strings.Contains(want, "\n| `"+name+"` |") {
			t.Errorf("the page does not list %s", name)
		}
	}
	got, err := os.ReadFile("../../docs/reference/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Error("docs/reference/functions.md is out of date: run make generate")
	}
}

func TestAMismatchWithTheEnvironmentIsAnError(t *testing.T) {
	for want, functions := range map[string][]expr.Function{
		"extra has no description": append(expr.Functions(), expr.Function{Name: "extra", Signatures: []string{"x"}}),
		"extra has no signatures":  append(expr.Functions(), expr.Function{Name: "extra"}),
		"does not exist":           expr.Functions()[1:],
	} {
		if _, err := renderPage(functions); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTheExamplesAreTrue(t *testing.T) {
	example := regexp.MustCompile(`~([^~]+)~ gives ~([^~]+)~`)
	for _, section := range sections {
		for _, entry := range section.functions {
			for _, match := range example.FindAllStringSubmatch(entry.text, -1) {
				got, err := expr.Vars{}.Render("${{ (" + match[1] + ") == " + match[2] + " }}")
				if got != "true" {
					t.Errorf("%s does not give %s (error: %v)", match[1], match[2], err)
				}
			}
		}
	}
}
