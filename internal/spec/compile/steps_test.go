package compile

import (
	"strings"
	"testing"

	stepskind "windlass.dev/windlass/internal/spec/kinds/steps"
)

func TestSteps(t *testing.T) {
	expectOfStages(t, []errorCase{
		{
			`steps: [{name: a, image: i}, {name: main, image: i, lifecycle: {}}], outputs: [{name: o}], ` +
				`pod: {patch: {containers: [{name: main}]}}`,
			"",
		},

		{`steps: []`, "steps: give at least one step"},
		{`BOX, steps: [{name: a, image: i}]`, "spec.stages[0]: has container and steps"},
		{
			`steps: [{image: i}, {name: A, image: i}, {name: windlass-a, image: i}]`,
			"steps[0].name: give the step a name\nsteps[1].name: lower-case\nsteps[2].name: reserved",
		},
		{`steps: [{name: a, image: i}, {name: a}]`, "steps[1].name: \nsteps[1].image: name the image"},
		{`steps: [{name: a, image: i, script: "echo ${{ params.text }}"}]`, "steps[0].script: would become code"},
		{`steps: [{name: a, image: i, lifecycle: {}}, {name: b, image: i}]`, "steps[0].lifecycle: only the last step"},
		{
			`steps: [{name: a, image: i}], pod: {patch: {containers: [{name: a}]}}`,
			"steps[0].name: stands for every step",
		},
		{
			`steps: [` + strings.Repeat(`{name: a, image: i}, `, stepskind.MaxSteps+1) + `]`,
			"steps: over the limit of 32",
		},
	})
}

func TestTheOutputsFolderNeedsAnOutput(t *testing.T) {
	const advice = ": declare one under outputs"
	expectOfStages(t, []errorCase{
		{`container: {image: i, script: 'echo ${{ 1 }} > "$OUTPUTS/x"'}`, "container.script" + advice},
		{
			`container: {image: i, command: [sh, -c, 'ls ${OUTPUTS}']}, outputs: [{name: x, value: 1}]`,
			"container.command[2]" + advice,
		},
		{`steps: [{name: a, image: i, args: [$(OUTPUTS)/x]}]`, "steps[0].args[0]" + advice},

		{`container: {image: i, script: 'ls $OUTPUTS'}, outputs: [{name: x, stdout: true}]`, ""},
		{`container: {image: i, script: 'ls $OUTPUTS', env: [{name: OUTPUTS, value: /a}]}`, ""},
		{`container: {image: i, script: 'OUTPUTS=/a; ls $OUTPUTS'}`, ""},
		{`container: {image: i, script: 'ls ${OUTPUTS:?} $OUTPUTS'}`, ""},
		{`container: {image: i, script: "echo '$OUTPUTS' $OUTPUTS_DIR # $OUTPUTS"}`, ""},
	})
}
