// Package podenv names the environment variables that Windlass gives to a stage's containers. The compiler checks how
// a manifest uses them, the pod workload sets them, and the runner reads them.
//
// It is a package of its own so that the runner can import it without linking CEL or the Kubernetes libraries.
package podenv

import "regexp"

const (
	// Inputs names the variable that holds the folder with the stage's inputs.
	Inputs = "INPUTS"
	// Outputs names the variable that holds the folder where the stage writes its outputs.
	Outputs = "OUTPUTS"
	// Workspace names the variable that holds the folder which the steps of one stage share.
	Workspace = "WORKSPACE"
	// Checkpoint names the variable that holds the folder which is saved for the stage's next attempt.
	Checkpoint = "CHECKPOINT"
)

var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Expand does what the kubelet does: it replaces `$$` with `$`, and `$(NAME)` with the variable's value, if it is set.
func Expand(text string, variables map[string]string) string {
	return variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := variables[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}
