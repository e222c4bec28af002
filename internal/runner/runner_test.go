package runner

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"windlass.dev/windlass/internal/spec/podenv"
)

// asRunner makes the test binary act as the runner.
const asRunner = "WINDLASS_TEST_AS_RUNNER"

func TestMain(m *testing.M) {
	if os.Getenv(asRunner) != "" {
		os.Exit(Main(os.Args[1:], nil))
	}
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// runnerCommand returns the runner's process for a command with these outputs.
func runnerCommand(t *testing.T, outputs []Output, command ...string) *exec.Cmd {
	t.Helper()
	return asProcess(t, newFakeGateway(t).runnerOptions(t, Plan{Outputs: outputs}), command...)
}

// asProcess returns a runner process with the given options. It runs in the shared folder, which is also $OUTPUTS.
func asProcess(t *testing.T, options Options, command ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	process := exec.CommandContext(t.Context(), self, append(options.Args(), command...)...)
	process.Dir = options.SharedDir
	process.Env = append(os.Environ(), asRunner+"=1",
		podenv.Outputs+"="+process.Dir,
		podenv.Inputs+"="+filepath.Join(options.SharedDir, InputsDir),
		"GORACE=atexit_sleep_ms=0")
	return process
}

func readResult(t *testing.T, process *exec.Cmd) Result {
	t.Helper()
	message, err := os.ReadFile(filepath.Join(process.Dir, "result"))
	if err != nil || len(message) > MaxResultSize {
		t.Fatalf("the report has %d bytes: %v", len(message), err)
	}
	result, err := DecodeResult(string(message))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var testOutputs = []Output{{Name: "out"}, {Name: "a", Path: "$OUTPUTS/a"}, {Name: "b", Path: "b=c"}}

func TestOutputsAndExitCodes(t *testing.T) {
	type texts = map[string]string
	for script, want := range map[string]struct {
		code    int
		printed int
		texts   texts
		problem *OutputProblem
	}{
		`cat; echo err >&2; printf 'x\n\n' > a; : > b=c`: {printed: 3, texts: texts{"out": "in", "a": "x\n", "b": ""}},
		`echo partial > "$OUTPUTS/a"; exit 3`:            {code: 3, texts: texts{"out": "", "a": "partial"}},
		`kill -KILL $$`:                                  {code: 137, texts: texts{"out": ""}},
		`fill 1400 '"' > a`:                              {texts: texts{"out": "", "a": strings.Repeat(`"`, 1400)}},
		`mkfifo a`: {
			texts: texts{"out": ""},
			problem: &OutputProblem{
				Output: "a", Detail: "it is not a regular file; for a folder, set type: artifact",
			},
		},
		`printf '\377' > a`: {
			texts: texts{"out": ""},
			problem: &OutputProblem{
				Output: "a", Detail: "it is not UTF-8 text; make it an artifact, or encode it",
			},
		},
	} {
		process := runnerCommand(t, testOutputs, "sh", "-c", fillFunction+script)
		process.Stdin = strings.NewReader("in\n")
		printed, _ := process.Output()
		got := readResult(t, process)
		if code := process.ProcessState.ExitCode(); code != want.code || len(printed) != want.printed ||
			!reflect.DeepEqual(got, Result{Texts: want.texts, OutputProblem: want.problem, EndCause: EndedByItself}) {
			t.Errorf("%s: exit code %d, %d bytes printed, %.50q, %+v",
				script, code, len(printed), got.Texts, got.OutputProblem)
		}
	}
}

func TestACommandThatCannotStart(t *testing.T) {
	for command, want := range map[string]int{"no-such-command": 127, "/no/such/command": 127, os.DevNull: 126} {
		process := runnerCommand(t, testOutputs, command)
		_ = process.Run()
		code, got := process.ProcessState.ExitCode(), readResult(t, process)
		if code != want || !strings.Contains(got.StartError, command) {
			t.Errorf("%s: exit code %d, %+v", command, code, got)
		}
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	exitCodes := map[string]int{
		`echo up; read line`: 143,
		`trap 'exit 7' TERM; echo up; while :; do sleep 0.01; done`: 7,
	}
	for script, want := range exitCodes {
		process := runnerCommand(t, testOutputs, "sh", "-c", script)
		_, _ = process.StdinPipe() // held open until the process has ended
		stdout, _ := process.StdoutPipe()
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = bufio.NewReader(stdout).ReadString('\n')
		_ = process.Process.Signal(syscall.SIGTERM)
		_ = process.Wait()
		code, got := process.ProcessState.ExitCode(), readResult(t, process)
		if code != want || got.Texts["out"] != "up" {
			t.Errorf("%s: exit code %d, %+v", script, code, got)
		}
	}
}

func TestAProcessLeftBehindDoesNotHoldUpTheReport(t *testing.T) {
	process := runnerCommand(t, testOutputs, "sh", "-c", `exec 3<&0; cat <&3 & echo done`)
	_, _ = process.StdinPipe() // closing it, once the runner has ended, ends cat
	if err := process.Run(); err != nil || readResult(t, process).Texts["out"] != "done" {
		t.Errorf("got %v, %+v", err, readResult(t, process))
	}
}

func TestAFailedCommandsOwnMessageIsPassedOn(t *testing.T) {
	for script, want := range map[string]string{
		`echo no disk > result; exit 1`:    "no disk\n",
		`printf 'a\377b' > result; exit 1`: "ab",
		`echo fine > result`:               "",
	} {
		process := runnerCommand(t, testOutputs, "sh", "-c", "echo kept > a; "+script)
		_ = process.Run()
		if got := readResult(t, process); got.CommandMessage != want || got.Texts["a"] != "kept" {
			t.Errorf("%s: got %+v", script, got)
		}
	}
	process := runnerCommand(t, testOutputs, "sh", "-c", `printf %01000d 0 > a; printf %09000d 0 > result; exit 1`)
	_ = process.Run()
	if got := readResult(t, process); len(got.Texts["a"]) != 1000 || len(got.Encode()) != MaxResultSize {
		t.Errorf("a long message left %d bytes of the output, and kept %d of its own",
			len(got.Texts["a"]), len(got.CommandMessage))
	}
}

func TestEverySignalThatAStepMayHandleIsForwarded(t *testing.T) {
	signals := []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH,
	}
	for _, signal := range signals {
		script := fmt.Sprintf(`trap 'exit 7' %d; echo up; while :; do sleep 0.01; done`, signal)
		process := runnerCommand(t, nil, "sh", "-c", script)
		stdout, _ := process.StdoutPipe()
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = bufio.NewReader(stdout).ReadString('\n')
		_ = process.Process.Signal(signal)
		_ = process.Wait()
		if process.ProcessState.ExitCode() != 7 {
			t.Errorf("%s: %s", signal, process.ProcessState)
		}
	}
}

func TestInstall(t *testing.T) {
	options := newFakeGateway(t).runnerOptions(t, Plan{})
	dir := options.SharedDir
	options.InstallProgram, _ = os.Executable()
	for range 2 { // an init container may run again
		if code := Main(options.Args(), nil); code != 0 {
			t.Fatalf("exit code %d", code)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, OutputsDir)); err != nil || info.Mode().Perm() != 0o777 {
		t.Errorf("the folder for outputs: %v, %v", info, err)
	}
	copied := runnerCommand(t, nil)
	copied.Path = filepath.Join(dir, Program)
	printed, _ := copied.CombinedOutput()
	if copied.ProcessState.ExitCode() != 125 || !strings.Contains(string(printed), "-- COMMAND") {
		t.Errorf("the copy, given no command: %v, %s", copied.ProcessState, printed)
	}
}

func TestAReportArrivesWholeOrIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := Result{Texts: rapid.MapOf(rapid.StringMatching(`[a-z_]{1,5}`), rapid.String()).Draw(t, "texts")}
		message := string(sent.Encode())
		if got, err := DecodeResult(message); err != nil || !maps.Equal(got.Texts, sent.Texts) {
			t.Fatalf("got %+v, %v", got, err)
		}
		cut := rapid.IntRange(1, len(message)).Draw(t, "cut")
		for _, damaged := range []string{message[cut:], message[:cut-1], addChecksum(`{"sizes":{"a":9}}`)} {
			if got, err := DecodeResult(damaged); err == nil {
				t.Fatalf("%q reads as %+v", damaged, got)
			}
		}
	})
}
