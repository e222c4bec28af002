package v1alpha1

const (
	// LabelRun names the outermost run that made an object. A name over 63 characters is shortened with a hash.
	LabelRun = "windlass.dev/run"
	// LabelStage names the stage that an object belongs to, shortened likewise.
	LabelStage = "windlass.dev/stage"
	// LabelItem is the index of the loop item that a pod, a TaskSet or a nested run was made for.
	LabelItem = "windlass.dev/item"
	// LabelSuperseded takes the place of LabelStage on a Stage that a rerun has replaced.
	LabelSuperseded = "windlass.dev/superseded"
	// LabelComponent marks the pods that the manager watches: ComponentStep or ComponentAgent.
	LabelComponent = "windlass.dev/component"
	// LabelInstance gives an object, and all that it makes, to the managers with that `--instance-id`. It cannot be changed.
	LabelInstance = "windlass.dev/instance"

	// ComponentStep is the LabelComponent of a stage's pod.
	ComponentStep = "step"
	// ComponentAgent is the LabelComponent of a namespace's agent.
	ComponentAgent = "agent"

	// AnnotationAttempt holds the number, from 1, of the attempt that a pod or a TaskSet was made for.
	AnnotationAttempt = "windlass.dev/attempt"

	// AnnotationHeld lists, as JSON, the locks and slots that stay taken until a pod has stopped.
	AnnotationHeld = "windlass.dev/held"

	// AnnotationSteps lists, with commas between them, the containers of a pod that are its stage's steps.
	AnnotationSteps = "windlass.dev/steps"

	// AnnotationLogs holds, as JSON, the Shelf in which a pod's logs are to be kept.
	AnnotationLogs = "windlass.dev/logs"

	// FinalizerOutcome keeps a Stage, a pod, a TaskSet or a nested run until its owner no longer needs its outcome.
	FinalizerOutcome = "windlass.dev/outcome"

	// MainContainer is the name of the container that runs a stage's command.
	MainContainer = "main"
)
