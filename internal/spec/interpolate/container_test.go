package interpolate

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

func TestWhatReadsAString(t *testing.T) {
	shell, other := Usage{Language: Shell, Expanded: true}, Usage{Language: OtherCode, Expanded: true}
	argument := Usage{Expanded: true}
	for text, want := range map[string]Usage{
		`script: X`:                                            {Language: Shell},
		`{script: X, command: [/bin/bash, -eu]}`:               {Language: Shell},
		`{script: X, command: [python3]}`:                      {Language: OtherCode},
		`script: "#!/usr/bin/env -S bash -e\nX"`:               {Language: Shell},
		`{script: "#!/bin/perl\nX", command: [sh]}`:            {Language: OtherCode},
		`{script: s, args: [-c, X]}`:                           argument,
		`command: [sh, -c, X]`:                                 shell,
		`{command: [bash, -euo, pipefail, -c], args: [--, X]}`: shell,
		`command: [timeout, "5", /bin/sh, -fc, X]`:             shell,
		`command: ["${{ params.shell }}", -c, X]`:              shell,
		`args: [-ec, X]`:                                       shell,
		`livenessProbe: {exec: {command: [sh, -c, X]}}`:        shell,
		`lifecycle: {preStop: {exec: {command: [sh, -c, X]}}}`: {Language: Shell},
		`command: [python3.12, -u, -c, X]`:                     other,
		`command: [python, -W, ignore, -c, X]`:                 other,
		`command: [perl, -W, -e, X]`:                           other,
		`command: [su, nobody, -c, X]`:                         shell,
		`command: [node, --eval, X]`:                           other,
		`command: [sh, -c, s, X]`:                              argument,
		`command: [sh, run.sh, -c, X]`:                         argument,
		`command: [python, run.py, -c, X]`:                     argument,
		`command: [grep, -c, X]`:                               argument,
		`args: [-config, X]`:                                   argument,
		`env: [{name: A, value: X}]`:                           argument,
		`image: X`:                                             {},
		`resources: {limits: {cpu: X}}`:                        {},
		`envFrom: [{secretRef: {name: X}}]`:                    {},
		`livenessProbe: {httpGet: {port: X}}`:                  {},
	} {
		var container v1alpha1.Container
		if err := yaml.UnmarshalStrict([]byte(text), &container); err != nil {
			t.Fatal(err)
		}
		var got []Usage
		WalkContainer(&container, nil, func(_ *field.Path, text string, use Usage) string {
			if strings.HasSuffix(text, "X") {
				got = append(got, use)
			}
			return strings.ReplaceAll(text, "X", "Y")
		})
		rewritten, _ := yaml.Marshal(container)
		if !slices.Equal(got, []Usage{want}) || strings.Contains(string(rewritten), "X") {
			t.Errorf("%s: got %+v, want %+v; it became %s", text, got, want, rewritten)
		}
	}
}

func TestShebang(t *testing.T) {
	for script, want := range map[string][]string{
		"#!/bin/sh\r\necho":            {"/bin/sh"},
		"#! /usr/bin/env -S awk -f \n": {"/usr/bin/env", "-S awk -f"},
		"#!\n":                         nil,
		"echo\n#!/bin/sh":              nil,
	} {
		if got := ParseShebang(script); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

func TestQuoteHazards(t *testing.T) {
	cases := map[string][]string{
		"": {
			`echo Q --flag=Q"s"Q > Q`, `v=Q; export w=Q`, `echo "$(cat Q)"`,
			`for f in Q; do case Q in Q) ;; esac; done`,
			`[ Q = a ] && [[ Q == b ]]`, `sh -c 'echo "$1"' sh Q`, "cat <<E\nit's\nE\necho Q", `cat <<< Q`,
		},
		"quotes":        {`echo "Q"`, `echo 'Q'`, `echo $'Q'`, `echo ${v:-Q}`, `echo $(echo "Q")`},
		"comment":       {`true # Q`},
		"backticks":     {"echo `echo Q`", "echo `echo $(echo Q)`"},
		"here-document": {"cat <<E\nQ\nE", "cat <<'E'\nQ\nE", "cat <<-E\n$(echo Q)\nE"},
		"arithmetic":    {`echo $((Q + 1))`, `[[ Q -gt 1 ]]`, `let Q`},
		"name":          {`Q=1`, `a[Q]=1`},
		"right after":   {`echo \Q`},
		"runs as code":  {`eval echo Q`, `trap Q EXIT`, `xargs sh -c Q`, `python -c Q`},
	}
	for _, want := range slices.Sorted(maps.Keys(cases)) {
		for _, script := range cases[want] {
			template, _ := expr.ParseTemplate(strings.ReplaceAll(script, "Q", "${{ quote(v) }}"))
			hazards, err := FindQuoteHazards(template)
			wrong := func(hazard string) bool { return !strings.Contains(hazard, want) || want == "" && hazard != "" }
			if len(hazards) != strings.Count(script, "Q") || slices.ContainsFunc(hazards, wrong) {
				t.Errorf("%s: got %q, %v; want %q", script, hazards, err, want)
			}
		}
	}
	for _, script := range []string{`echo "`, strings.Repeat("$(", 30_000) + strings.Repeat(")", 30_000)} {
		if _, err := FindQuoteHazards(expr.Template{{Text: script}}); err == nil {
			t.Errorf("%.20s was parsed", script)
		}
	}
}
