package runtree

import "windlass.dev/windlass/api/v1alpha1"

// podEventReasons are the reasons that a pod's events explain better than its log.
var podEventReasons = []string{
	v1alpha1.ReasonUnschedulable,
	v1alpha1.ReasonImagePull,
	v1alpha1.ReasonContainerConfig,
	v1alpha1.ReasonVolume,
	v1alpha1.ReasonSidecar,
	v1alpha1.ReasonNotReady,
	v1alpha1.ReasonStartError,
}

// adviceByReason says what usually helps. It is shown after the status message, which has the details.
var adviceByReason = map[string]string{
	// Failures of the work itself.
	v1alpha1.ReasonOOMKilled:      "Raise the container's resources.limits.memory, or make it use less memory.",
	v1alpha1.ReasonStartError:     "Check that the image has the command, and that it can be executed.",
	v1alpha1.ReasonTimedOut:       "Raise the timeout if the work needs longer.",
	v1alpha1.ReasonOutputMissing:  "Have the stage write the output, or give it a default, or make it optional.",
	v1alpha1.ReasonOutputInvalid:  "What the stage wrote does not fit the output's declared type.",
	v1alpha1.ReasonOutputTooLarge: "Pass it as an output of type artifact.",
	v1alpha1.ReasonRejected:       "A rerun asks for approval again.",
	v1alpha1.ReasonInputMissing:   "Check where the input comes from, or make it optional.",
	v1alpha1.ReasonInputInvalid:   "Check the stage or the location that the input comes from.",

	// Errors around the work.
	v1alpha1.ReasonPodLost: "The pod was evicted, preempted or deleted. " +
		"Give the stage retry.disruptions to recover from this automatically.",
	v1alpha1.ReasonEntrypointLookup: "Give the container a command, so that Windlass need not ask the registry for it.",
	v1alpha1.ReasonImagePull:        "Check the image's name and tag, and for a private registry pod.imagePullSecrets.",
	v1alpha1.ReasonContainerConfig:  "Create the ConfigMap or the Secret that the container reads.",
	v1alpha1.ReasonRefused: "The API server refused the object that the stage creates. " +
		"Change the stage, or the policy that refused it.",
	v1alpha1.ReasonTransferFailed: "Check that the gateway is running and has room, " +
		"and that the location can be reached.",
	v1alpha1.ReasonExpression:     "Correct the expression. A rerun keeps the frozen definitions, so start a new run.",
	v1alpha1.ReasonInvalidSpec:    "Correct the workflow, and start a new run.",
	v1alpha1.ReasonRequestFailed:  "Check the URL, and that the namespace's agent can reach it.",
	v1alpha1.ReasonOutcomeUnknown: "The call may have taken effect: check that before you run it again.",
	v1alpha1.ReasonRestored:       "Some or all of its work may have been done: check that before you run it again.",
	v1alpha1.ReasonDeadlock:       "Take the locks together, on one stage or on the run.",
	v1alpha1.ReasonTooDeep:        "If a template uses itself, check that a `when` ends the recursion.",

	// Something that the work needs is missing.
	v1alpha1.ReasonAgentUnavailable:  "Look at the agent's pod, which has the label windlass.dev/component=agent.",
	v1alpha1.ReasonWorkflowNotFound:  "Apply that Workflow in the run's namespace.",
	v1alpha1.ReasonConfigMapNotFound: "Create it in the run's namespace.",
	v1alpha1.ReasonPolicyNotReady:    "It continues once an administrator has mended the policy, or what it names.",
	v1alpha1.ReasonSecretNotFound:    "Create it in the run's namespace.",

	// Waits.
	v1alpha1.ReasonUnschedulable: "No node fits. Lower its requests, loosen its nodeSelector or affinity, " +
		"or add a node.",
	v1alpha1.ReasonSchedulingGated: "It continues once the pod is admitted, by Kueue or whatever else set the gate. " +
		"The stage's timeout has not started.",
	v1alpha1.ReasonVolumeInUse: "It continues once other pods have finished with the claim, or its node has room. " +
		"A ReadWriteMany claim can be used from any node.",
	v1alpha1.ReasonAgentStarting: "If this lasts, look at the agent's pod, " +
		"which has the label windlass.dev/component=agent.",
	v1alpha1.ReasonCreateBlocked: "Windlass keeps trying to create it. " +
		"Fix what the API server's message names, such as a webhook or a service account.",
	v1alpha1.ReasonNodeUnreachable: "If the node is off for good, an administrator can end the wait by deleting it, " +
		"or with the taint node.kubernetes.io/out-of-service.",
	v1alpha1.ReasonVolume: "Check that the volume's claim, ConfigMap or Secret exists, " +
		"and that the claim is bound.",
	v1alpha1.ReasonNotReady:      "If this lasts, check the readiness probe and the container's log.",
	v1alpha1.ReasonGateway:       "It continues once the gateway is back. If this lasts, look at the gateway's pod.",
	v1alpha1.ReasonQuota:         "It continues once the namespace's ResourceQuota has room.",
	v1alpha1.ReasonLock:          "It continues once a holder of the lock has ended.",
	v1alpha1.ReasonParallelism:   "It continues once other work has ended.",
	v1alpha1.ReasonPodsBusy:      "It continues once another attempt has ended. Raise pod.reuse to run more at once.",
	v1alpha1.ReasonManagerMemory: "It continues once other work has ended, or the manager is given more memory.",
	v1alpha1.ReasonSuspended:     "Nothing new starts until the run is resumed.",
	v1alpha1.ReasonQueued:        "It starts once the runs before it have ended.",
}
