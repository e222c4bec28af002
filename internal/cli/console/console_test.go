package console

import (
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
)

func TestALogLineCannotControlTheTerminal(t *testing.T) {
	for name, test := range map[string]struct {
		isTerminal, useColour bool
		line, want            string
	}{
		"a pipe gets the exact bytes":   {line: "a\x1b[2Jb\r", want: "a\x1b[2Jb\r"},
		"other sequences are spelt out": {isTerminal: true, line: "a\x1b[2J\tb", want: `a\x1b[2J` + "\tb"},
		"a meter shows its last state":  {isTerminal: true, line: "10%\r100%\r", want: "100%"},
		"colours are dropped if unused": {isTerminal: true, line: "\x1b[31mred", want: "red"},
		"colours end with the line": {
			isTerminal: true, useColour: true, line: "\x1b[31mred", want: "\x1b[31mred\x1b[0m",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			console := &Console{out: &out, isTerminal: test.isTerminal, useColour: test.useColour}
			console.Log("", test.line)
			NewWithT(t).Expect(out.String()).To(Equal(test.want + "\n"))
		})
	}
}

func TestRedirectLastsUntilItIsRestored(t *testing.T) {
	var original, redirected strings.Builder
	console := New(&original)
	restore := console.Redirect(&redirected)
	console.Warn("first\n")
	restore()
	console.Error("second")

	g := NewWithT(t)
	g.Expect(redirected.String()).To(Equal(`warning: first\n` + "\n"))
	g.Expect(original.String()).To(Equal("error: second\n"))
}

func TestErrReportsAFailedWrite(t *testing.T) {
	g := NewWithT(t)
	reader, writer := io.Pipe()
	g.Expect(reader.Close()).To(Succeed())
	console := New(writer)
	console.Printf("lost")
	g.Expect(console.Err()).To(MatchError(io.ErrClosedPipe))
}

func TestHintsReachTheSameClusterAndNamespace(t *testing.T) {
	run := literal.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: r, namespace: ci}}`)
	stage := literal.Decode[v1alpha1.Stage](t, `{
		metadata: {name: s, namespace: ci},
		spec: {approval: {}, outputs: [{name: percent, type: integer}, {name: note, optional: true}]}}`)
	inDefault := Hints{DefaultNamespace: "ci"}
	withFlags := Hints{Program: "kubectl windlass", Flags: []string{"--kubeconfig", "my config"}}
	withRound := Hints{DefaultNamespace: "ci", Round: new(int32(0))}

	for _, test := range []struct{ got, want string }{
		{inDefault.Windlass("why", run), "windlass why r"},
		{withFlags.Windlass("why", run), "kubectl windlass why r -n ci --kubeconfig 'my config'"},
		{withRound.Windlass("logs", run, "build"), "windlass logs r build --round 0"},
		{withRound.Windlass("rerun", run), "windlass rerun r"},
		{inDefault.Approve(run, "ship", stage), "windlass approve r ship --set 'percent=0'"},
		{inDefault.Delete(v1alpha1.KindStage, stage), "kubectl delete stages.windlass.dev s"},
		{
			inDefault.Reject(nil, "", stage),
			`kubectl patch stages.windlass.dev s --type merge -p '{"spec":{"result":{"phase":"Failed"}}}'`,
		},
	} {
		NewWithT(t).Expect(test.got).To(Equal(test.want))
	}
}
