package local

import (
	"os"
	"path/filepath"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/runner/cloud"
)

// RunIfPodProgram does not return if the stand-in node started this process as the runner or the agent:
// it runs that program and exits. Whatever calls Start calls this first, in main or TestMain.
func RunIfPodProgram() {
	switch filepath.Base(os.Args[0]) {
	case runner.Program, runner.CourierProgram:
		os.Exit(cloud.Main(os.Args[1:]))
	case agent.Program:
		os.Exit(agent.Main(os.Args[1:]))
	}
}
