package runner

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const fillFunction = `fill() { head -c "$1" /dev/zero | tr '\0' "$2"; }; `

// runScript runs a script with the options' inputs, as a pod would, and returns what it printed and its result.
func runScript(t *testing.T, options Options, script string) (string, Result) {
	t.Helper()
	install := options
	install.InstallProgram = os.DevNull
	if process := asProcess(t, install); process.Run() != nil {
		return "", readResult(t, process)
	}
	process := asProcess(t, options, "sh", "-ec", fillFunction+script)
	printed, _ := process.Output()
	return strings.TrimSpace(string(printed)), readResult(t, process)
}

func TestLargeOutputsGoThroughTheGateway(t *testing.T) {
	g, gateway := NewWithT(t), newFakeGateway(t)
	plan := Plan{Outputs: []Output{{Name: "out"}, {Name: "a", Path: "a", Type: "array"}}}

	const script = `fill 16777216 x; echo; { echo [; fill 70000 ' '; echo 1]; } > a`
	_, got := runScript(t, gateway.runnerOptions(t, plan), script)
	g.Expect(got.Texts).To(Equal(map[string]string{"a": "[1]"}))
	g.Expect(strings.Count(gateway.blob(got.Refs["out"].Blob), "x")).
		To(And(Equal(MaxValueSize), BeEquivalentTo(got.Refs["out"].Size)))

	_, got = runScript(t, gateway.runnerOptions(t, plan), `fill 16777217 x`)
	g.Expect(got.OutputProblem).To(Equal(&OutputProblem{Output: "out", Size: MaxValueSize + 1}))
	_, got = runScript(t, gateway.runnerOptions(t, plan), `fill 70000 1 > a`)
	g.Expect(got.OutputProblem).To(Equal(&OutputProblem{Output: "a", Detail: "it is not JSON of type array"}))
}

func TestAReportSurvivesInjectedContainers(t *testing.T) {
	g, gateway := NewWithT(t), newFakeGateway(t)
	for size := 1300; size < 5000; size += 450 {
		options := gateway.runnerOptions(t, Plan{Outputs: []Output{{Name: "out"}}})
		_, got := runScript(t, options, fmt.Sprintf("fill %d x", size))
		g.Expect(len(got.Encode())).
			To(BeNumerically("<=", ResultSizeLimit(options.ContainerCount+maxInjectedContainers)))
		if got.ResultBlob != nil {
			got, _ = DecodeResult(gateway.blob(*got.ResultBlob))
		}
		g.Expect(got.Texts["out"]).To(HaveLen(size))
	}
}

func TestWhatFitsAReportNeedsNoGateway(t *testing.T) {
	g, gateway := NewWithT(t), newFakeGateway(t)
	plan := Plan{Outputs: []Output{{Name: "out"}, {Name: "a", Path: "a", Type: TypeArtifact}}}
	gateway.refusal = http.StatusServiceUnavailable
	_, got := runScript(t, gateway.runnerOptions(t, plan), "fill 4000 x")
	g.Expect(got).To(And(HaveField("Texts", HaveKeyWithValue("out", HaveLen(4000))), HaveField("Failure", BeNil())))

	gateway = newFakeGateway(t)
	gateway.refusal = http.StatusInsufficientStorage
	_, got = runScript(t, gateway.runnerOptions(t, plan), "echo small; fill 1000000 x > a")
	g.Expect(got.Texts).To(HaveKeyWithValue("out", "small"))
	g.Expect(got.Refs).To(BeEmpty())
	g.Expect(got.Failure).To(Equal(&Failure{Reason: "TransferFailed", Message: "output a: no room"}))
}

func TestInputs(t *testing.T) {
	g, gateway := NewWithT(t), newFakeGateway(t)
	plan := Plan{Outputs: []Output{{Name: "tree", Path: "tree", Type: TypeArtifact}}}
	_, made := runScript(t, gateway.runnerOptions(t, plan),
		`mkdir -p tree/sub/empty; echo in > tree/sub/file; chmod 750 tree/sub/file; ln -s /etc tree/out`)
	g.Expect(made.Refs["tree"].IsDir).To(BeTrue())
	g.Expect(made.Refs["tree"].UnpackedSize).To(HaveValue(BeEquivalentTo(len("in\n"))))
	tree := []Part{{Artifact: new(made.Refs["tree"].Blob)}}
	gone := []Part{{Artifact: &protocol.Blob{Key: "99", Size: 1}}}
	damaged := made.Refs["tree"].Blob
	damaged.SHA256 = "other"

	for _, c := range []struct {
		input         Input
		printed, says string
	}{
		{input: Input{Parts: []Part{{Text: "x"}}, Mode: new(fs.FileMode(0o600))}, printed: "600 i"},
		{input: Input{Parts: tree, SubPath: "sub/file"}, printed: "750 i"},
		{input: Input{Parts: tree, SubPath: "sub"}, printed: "750 i/file"},
		{input: Input{Parts: []Part{{Entry: "0/2", Artifact: tree[0].Artifact}}}, printed: "750 i/0/2/sub/file"},
		{input: Input{Parts: tree, SubPath: "none", Optional: true}},
		{input: Input{Parts: gone, Optional: true}},

		{input: Input{Parts: tree, SubPath: "none"}, says: `InputMissing input i: it has no "none"`},
		{input: Input{Parts: tree, SubPath: "out/passwd"}, says: "InputInvalid input i: "},
		{input: Input{Parts: gone}, says: "InputMissing input i: it is gone"},
		{
			input: Input{
				Parts:    []Part{{Entry: "0", Artifact: tree[0].Artifact}, {Entry: "1", Artifact: gone[0].Artifact}},
				Optional: true,
			},
			says: "InputMissing input i: entry 1: it is gone",
		},
		{input: Input{Parts: []Part{{Artifact: &damaged}}}, says: "TransferFailed input i: the stored copy is damaged"},
	} {
		c.input.Name = "i"
		options := gateway.runnerOptions(t, Plan{Inputs: []Input{c.input}})
		options.Inputs = []string{"i=$INPUTS/i"}
		const listFiles = `cd "$INPUTS"; for file in $(find * -type f 2>/dev/null); ` +
			`do echo $(ls -l $file | cut -c2-10) $file; done`
		printed, got := runScript(t, options, listFiles)
		withOctalModes := strings.NewReplacer("rw-------", "600", "rwxr-x---", "750").Replace(printed)
		g.Expect(withOctalModes).To(Equal(c.printed), "%+v", c.input)
		g.Expect(got.NotStarted).To(Equal(c.says != ""), "%+v", got.Failure)
		if got.NotStarted {
			g.Expect(got.Failure.Reason + " " + got.Failure.Message).To(HavePrefix(c.says))
		}
	}
}

func TestAReadOnlyVolumeIsTheInputsFault(t *testing.T) {
	readOnly := &fs.PathError{Op: "open", Path: "/config/i", Err: syscall.EROFS}
	NewWithT(t).Expect(inputFailure(readOnly).Reason).To(Equal(reasonInputInvalid))
}

func TestAnArtifactThatClimbsOutIsRefusedBeforeTheCommandRuns(t *testing.T) {
	g, gateway := NewWithT(t), newFakeGateway(t)
	var packed bytes.Buffer
	compressed, _ := zstd.NewWriter(&packed)
	entries := tar.NewWriter(compressed)
	g.Expect(entries.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "./", Mode: 0o755})).To(Succeed())
	g.Expect(entries.WriteHeader(&tar.Header{Name: "../x", Mode: 0o644})).To(Succeed())
	g.Expect(entries.Close()).To(Succeed())
	g.Expect(compressed.Close()).To(Succeed())
	gateway.blobs = [][]byte{packed.Bytes()}
	blob := &protocol.Blob{
		Key:    "0",
		Size:   int64(packed.Len()),
		SHA256: fmt.Sprintf("%x", sha256.Sum256(packed.Bytes())),
	}

	options := gateway.runnerOptions(t, Plan{Inputs: []Input{{Name: "i", Parts: []Part{{Artifact: blob}}}}})
	options.Inputs = []string{"i=$INPUTS/i"}
	printed, got := runScript(t, options, "echo ran")
	g.Expect(printed).To(BeEmpty())
	g.Expect(got.Failure).To(And(HaveField("Reason", "InputInvalid"), HaveField("Message", ContainSubstring("../x"))))
	g.Expect(filepath.Join(options.SharedDir, InputsDir, "x")).NotTo(BeAnExistingFile())
}
