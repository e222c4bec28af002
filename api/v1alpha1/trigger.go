package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Trigger starts runs of its Workflow, on a schedule or for a webhook request. The Workflow owns those runs.
// +kubebuilder:pruning:PreserveUnknownFields
type Trigger struct {
	// Name is a DNS label, unique in the workflow.
	Name string `json:"name"`
	// Cron starts a run at each slot of a schedule. A slot is a time that the schedule matches.
	// +optional
	Cron *Cron `json:"cron,omitempty"`
	// Webhook starts a run for each delivery, which is a request that proves that its sender knows a secret.
	// The trigger's expressions may then also read `event.headers` and `event.body`.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
	// Params gives values to the workflow's params. Its strings may hold expressions that read `run`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Params Values `json:"params,omitempty"`
	// When skips a slot or a delivery if it is false. It may read `params` and `run`.
	// +optional
	When *Condition `json:"when,omitempty"`
	// Suspend keeps the trigger from starting runs while it is true. Slots that pass meanwhile are not run later.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Run sets fields of the runs that the trigger starts.
	// +optional
	Run TriggeredRun `json:"run,omitzero"`
	// Concurrency says what to do if an earlier run of this trigger has not ended. The default is `Allow`.
	// +optional
	Concurrency ConcurrencyPolicy `json:"concurrency,omitempty"`
	// ConcurrencyKey makes `concurrency` apply only among runs with the same key, such as those of one branch.
	// Its expressions may read `params` and `run`.
	// +optional
	ConcurrencyKey string `json:"concurrencyKey,omitempty"`
	// History is how many of the trigger's finished runs are kept.
	// +optional
	History HistoryLimits `json:"history,omitzero"`
}

// Cron is a schedule.
// +kubebuilder:pruning:PreserveUnknownFields
type Cron struct {
	// Schedules lists five-field cron expressions, or names such as `@daily`.
	Schedules []string `json:"schedules"`
	// TimeZone is the time zone of the schedules, such as `Europe/Paris`. The default is `UTC`.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// StartingDeadline is how late the run of a slot may start, if the slot was missed or was blocked by an earlier
	// run. By default it may start until the next slot is due.
	// With `concurrency: Queue` there is no default, and the deadline does not apply to a slot that is in the queue.
	// +optional
	StartingDeadline Duration `json:"startingDeadline,omitempty"`
}

// Webhook accepts deliveries at the gateway's path `/v1/hooks/NAMESPACE/WORKFLOW/TRIGGER`.
// +kubebuilder:pruning:PreserveUnknownFields
type Webhook struct {
	// SecretKeyRef names the secret that a sender signs the body with, or presents as a bearer token.
	SecretKeyRef KeyRef `json:"secretKeyRef"`
}

// TriggeredRun holds fields for the runs that a trigger starts.
// +kubebuilder:pruning:PreserveUnknownFields
type TriggeredRun struct {
	// ServiceAccountName is the service account of the runs' pods.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Priority is the priority of the runs.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Execution runs the pods in another namespace or cluster.
	// Whoever creates or changes the Workflow must be allowed to create pods in that namespace.
	// +optional
	Execution *ExecutionTarget `json:"execution,omitempty"`
	// Labels are set on the runs. Their values may hold expressions that read `run`.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are set on the runs. Their values may hold expressions that read `run`.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ConcurrencyPolicy says what a trigger does when a run is due and its earlier run has not ended.
// +kubebuilder:validation:Enum=Allow;Forbid;Replace;Queue
type ConcurrencyPolicy string

const (
	// ConcurrencyAllow starts the new run while the old one continues.
	ConcurrencyAllow ConcurrencyPolicy = "Allow"
	// ConcurrencyForbid starts no run until the old one has ended.
	ConcurrencyForbid ConcurrencyPolicy = "Forbid"
	// ConcurrencyReplace cancels the old run with `Stop`, and starts the new one at once.
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
	// ConcurrencyQueue starts a run for every slot or delivery, one after another.
	ConcurrencyQueue ConcurrencyPolicy = "Queue"
)

// HistoryLimits limits the number of a trigger's finished runs that stay in the cluster. The oldest are deleted.
// +kubebuilder:pruning:PreserveUnknownFields
type HistoryLimits struct {
	// Succeeded is the number of successful runs to keep. The default is 3.
	// +optional
	Succeeded *int32 `json:"succeeded,omitempty"`
	// Failed is the number of runs with any other outcome to keep. The default is 3.
	// +optional
	Failed *int32 `json:"failed,omitempty"`
}

// TriggerStatus is the status of one trigger.
type TriggerStatus struct {
	// Name is the name of the trigger.
	Name string `json:"name"`
	// LastTime is the latest slot for which a run was started, or when the latest delivery was accepted.
	// +optional
	LastTime *metav1.Time `json:"lastTime,omitempty"`
	// NextTime is the next slot. A suspended trigger has none.
	// +optional
	NextTime *metav1.Time `json:"nextTime,omitempty"`
	// Waiting lists the slots that are due and have yet to start, oldest first, up to 100.
	// +optional
	Waiting []metav1.Time `json:"waiting,omitempty"`
	// Message says what the oldest waiting slot waits for. If none waits, it says why the last slot had no run.
	// +optional
	Message string `json:"message,omitempty"`
	// ScheduleHash identifies the schedules and the time zone that `nextTime` comes from.
	// +optional
	ScheduleHash string `json:"scheduleHash,omitempty"`
	// WorkflowUID is the UID of the Workflow for which `nextTime` and `waiting` were worked out. If a backup
	// tool copies them to a restored Workflow, they are ignored, because those slots may have had their runs.
	// +optional
	WorkflowUID types.UID `json:"workflowUID,omitempty"`
	// Queue names the runs of accepted deliveries that have yet to start, oldest first, up to 100.
	// +optional
	Queue []string `json:"queue,omitempty"`
	// Deliveries lists the latest deliveries that got a run, oldest first, so that a repeated one is recognised.
	// Each entry is the run's name, a digest of the delivery's ID and a digest of its signed body, separated by commas.
	// +optional
	Deliveries []string `json:"deliveries,omitempty"`
}

// The labels and annotations of a run that a trigger has started.
const (
	// LabelWorkflow holds the name of the Workflow, shortened as for LabelRun.
	LabelWorkflow = "windlass.dev/workflow"
	// LabelTrigger holds the name of the trigger.
	LabelTrigger = "windlass.dev/trigger"
	// AnnotationConcurrencyKey holds the value of the trigger's `concurrencyKey`.
	AnnotationConcurrencyKey = "windlass.dev/concurrency-key"
	// AnnotationQueued keeps the run of a delivery from starting until the Workflow reconciler removes it.
	// It holds the UID of the Workflow that the delivery came to.
	AnnotationQueued = "windlass.dev/queued"
	// AnnotationReplacedBy is set on a run that its trigger cancels under `concurrency: Replace`. It holds the number
	// of the cancelled round and the name of the new run, as "ROUND/NAME".
	AnnotationReplacedBy = "windlass.dev/replaced-by"
	// AnnotationDelivery holds the digests of the ID and of the signed body of the delivery that a run was made for.
	// A restored Workflow recognises repeated deliveries by it.
	AnnotationDelivery = "windlass.dev/delivery"
)

// The reasons of the events that say what happened to a trigger's slots.
const (
	ReasonRunStarted  = "RunStarted"
	ReasonRunReplaced = "RunReplaced"
	ReasonSlotWaiting = "SlotWaiting"
	ReasonSlotSkipped = "SlotSkipped"
	ReasonSlotMissed  = "SlotMissed"
	ReasonSlotFailed  = "SlotFailed"
)

// Reasons that only a webhook trigger gives.
const (
	// ReasonQueued is the reason of a run that waits in its trigger's queue.
	ReasonQueued          = "Queued"
	ReasonDeliveryRefused = "DeliveryRefused"
	ReasonSecretUnusable  = "SecretUnusable"
)
