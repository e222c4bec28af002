package runtree

import "windlass.dev/windlass/api/v1alpha1"

// podTroubles are the reasons that a pod's events explain better than its log.
var podTroubles = []string{
	v1alpha1.ReasonUnschedulable, v1alpha1.ReasonImagePull, v1alpha1.ReasonContainerConfig, v1alpha1.ReasonVolume,
	v1alpha1.ReasonSidecar, v1alpha1.ReasonNotReady, v1alpha1.ReasonStartError,
}

// advice says, by reason, what tends to help. The message has the particulars.
var advice = map[string]string{
	v1alpha1.ReasonOOMKilled:         "Raise the container's resources.limits.memory, or have it use less.",
	v1alpha1.ReasonStartError:        "Check that the image has the command, and that it can be executed.",
	v1alpha1.ReasonTimedOut:          "Raise the timeout if the work needs longer.",
	v1alpha1.ReasonOutputMissing:     "Have the stage write the output, or give it a default, or make it optional.",
	v1alpha1.ReasonOutputInvalid:     "What the stage wrote does not fit the output's declared type.",
	v1alpha1.ReasonOutputTooLarge:    "Pass it as an output of type artifact.",
	v1alpha1.ReasonRejected:          "A rerun asks again.",
	v1alpha1.ReasonInputMissing:      "Check where the input comes from, or make it optional.",
	v1alpha1.ReasonPodLost:           "The pod was evicted, preempted or deleted. With retry, a stage gets over that by itself.",
	v1alpha1.ReasonEntrypointLookup:  "Give the container a command, so that the registry need not be asked.",
	v1alpha1.ReasonImagePull:         "Check the image's name and tag, and for a private registry pod.imagePullSecrets.",
	v1alpha1.ReasonContainerConfig:   "Create the ConfigMap or the Secret that the container reads.",
	v1alpha1.ReasonRefused:           "The API server would not take what the stage makes: change the stage, or the policy that refused it.",
	v1alpha1.ReasonTransferFailed:    "Check that the gateway is running and has room, and that the location can be reached.",
	v1alpha1.ReasonExpression:        "Correct the expression. A rerun keeps the frozen definitions, so start a new run.",
	v1alpha1.ReasonInvalidSpec:       "Correct the workflow, and start a new run.",
	v1alpha1.ReasonRequestFailed:     "Check the URL, and that the namespace's agent can reach it.",
	v1alpha1.ReasonOutcomeUnknown:    "The call may have taken effect: check that before you run it again.",
	v1alpha1.ReasonRestored:          "Some or all of its work may have been done: check that before you run it again.",
	v1alpha1.ReasonAgentUnavailable:  "Look at the agent's pod, which has the label windlass.dev/component=agent.",
	v1alpha1.ReasonWorkflowNotFound:  "Apply that Workflow in the run's namespace.",
	v1alpha1.ReasonConfigMapNotFound: "Create it in the run's namespace.",
	v1alpha1.ReasonSecretNotFound:    "Create it in the run's namespace.",
	v1alpha1.ReasonDeadlock:          "Take the locks together, on one stage or on the run.",
	v1alpha1.ReasonUnschedulable:     "No node fits. Lower its requests, loosen its nodeSelector or affinity, or add a node.",
	v1alpha1.ReasonVolume:            "Check that the volume's claim, ConfigMap or Secret exists, and that the claim is bound.",
	v1alpha1.ReasonGateway:           "It goes on once the gateway is back.",
	v1alpha1.ReasonQuota:             "It goes on once the namespace's ResourceQuota has room.",
	v1alpha1.ReasonLock:              "It goes on once a holder of the lock has ended.",
	v1alpha1.ReasonParallelism:       "It goes on once other work has ended.",
	v1alpha1.ReasonManagerMemory:     "It goes on once other work has ended, or the manager is given more memory.",
	v1alpha1.ReasonSuspended:         "Nothing new starts until the run is resumed.",
	v1alpha1.ReasonQueued:            "It goes on once the runs before it have ended.",
}
