package compile

import "testing"

func TestCheckpointsAndDisruptions(t *testing.T) {
	expectOfStages(t, []errorCase{
		{`BOX, checkpoint: true, retry: {disruptions: 3}`, ""},
		{`BOX, checkpoint: {every: "${{ params.count }}m"}`, ""},
		{`sleep: 1s, checkpoint: false`, ""},

		{`BOX, checkpoint: {every: 10ms}`, "checkpoint.every: use 1s or more"},
		{`BOX, checkpoint: {every: soon}`, "checkpoint.every: not a length of time"},
		{`sleep: 1s, checkpoint: true`, "checkpoint: only a container or steps"},
		{`uses: {workflow: other}, checkpoint: true`, "checkpoint: move it into what the stage uses"},
		{`BOX, checkpoint: true, pod: {reuse: {}}`, "pod.reuse: checkpoint cannot be in a shared pod"},
		{`BOX, retry: {disruptions: -1}`, "retry.disruptions: 0 or more"},
	})
}
