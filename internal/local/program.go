package local

import (
	"os"
	"path/filepath"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/runner/cloud"
)

// RunIfPodProgram lets this executable double as the programs in Windlass's image. The stand-in node starts it under
// the name of the runner or the agent. In that case, RunIfPodProgram runs that program and exits. Otherwise it returns.
//
// Every program that calls Start must call this first, in main or TestMain.
func RunIfPodProgram() {
	switch filepath.Base(os.Args[0]) {
	case runner.Program, runner.CourierProgram:
		os.Exit(cloud.Main(os.Args[1:]))
	case agent.Program:
		os.Exit(agent.Main(os.Args[1:]))
	}
}
