package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Trigger starts runs of its Workflow, which owns them.
// +kubebuilder:pruning:PreserveUnknownFields
type Trigger struct {
	// Name is a DNS label, unique in the workflow.
	Name string `json:"name"`
	// Cron starts a run at each slot of a schedule.
	// +optional
	Cron *Cron `json:"cron,omitempty"`
	// Webhook starts a run for each request that proves to know a secret. The trigger's expressions may
	// then also read `event.headers` and `event.body`.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
	// Params gives the workflow's params their values. Its strings may hold expressions over `run`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Params Values `json:"params,omitempty"`
	// When passes over a slot or a delivery if it is false. It may read `params` and `run`.
	// +optional
	When *Condition `json:"when,omitempty"`
	// Suspend starts no runs while it is true. The slots of that time are not made up for.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Run sets fields of the runs.
	// +optional
	Run TriggeredRun `json:"run,omitzero"`
	// Concurrency says what happens when the trigger's last run has not ended. It is `Allow` by default.
	// +optional
	Concurrency ConcurrencyPolicy `json:"concurrency,omitempty"`
	// ConcurrencyKey narrows `concurrency` to the runs with the same key. Its expressions may read
	// `params` and `run`.
	// +optional
	ConcurrencyKey string `json:"concurrencyKey,omitempty"`
	// History is how many of the trigger's finished runs are kept.
	// +optional
	History HistoryLimits `json:"history,omitzero"`
}

// Cron is a schedule.
// +kubebuilder:pruning:PreserveUnknownFields
type Cron struct {
	// Schedules are five-field cron expressions, or names such as `@daily`.
	Schedules []string `json:"schedules"`
	// TimeZone is a name such as `Europe/Paris`. It is `UTC` by default.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// StartingDeadline is how late a slot that was missed or blocked may still start. By default it
	// may until the next slot. In a `Queue` there is no default, and a slot that has its place keeps it.
	// +optional
	StartingDeadline Duration `json:"startingDeadline,omitempty"`
}

// Webhook takes deliveries at the gateway's path `/v1/hooks/NAMESPACE/WORKFLOW/TRIGGER`.
// +kubebuilder:pruning:PreserveUnknownFields
type Webhook struct {
	// SecretKeyRef names the secret that a sender signs the body with, or presents as a bearer token.
	SecretKeyRef KeyRef `json:"secretKeyRef"`
}

// TriggeredRun holds fields for the runs that a trigger starts.
// +kubebuilder:pruning:PreserveUnknownFields
type TriggeredRun struct {
	// ServiceAccountName is as on a run.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Priority is as on a run.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Execution is as on a run. The right to another namespace is asked of whoever changes the Workflow.
	// +optional
	Execution *ExecutionTarget `json:"execution,omitempty"`
	// Labels are the run's. Their values may hold expressions over `run`.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are likewise.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ConcurrencyPolicy says what a trigger does while an earlier run of it has not ended.
// +kubebuilder:validation:Enum=Allow;Forbid;Replace;Queue
type ConcurrencyPolicy string

const (
	// ConcurrencyAllow starts the new run beside the old.
	ConcurrencyAllow ConcurrencyPolicy = "Allow"
	// ConcurrencyForbid starts no run until the old has ended.
	ConcurrencyForbid ConcurrencyPolicy = "Forbid"
	// ConcurrencyReplace cancels the old run with `Stop`, and starts the new at once.
	ConcurrencyReplace ConcurrencyPolicy = "Replace"
	// ConcurrencyQueue gives each slot or delivery its run, one after another.
	ConcurrencyQueue ConcurrencyPolicy = "Queue"
)

// HistoryLimits bounds a trigger's finished runs. The oldest are deleted.
// +kubebuilder:pruning:PreserveUnknownFields
type HistoryLimits struct {
	// Succeeded is the number of successful runs to keep, 3 by default.
	// +optional
	Succeeded *int32 `json:"succeeded,omitempty"`
	// Failed is the number of other runs to keep, 3 by default.
	// +optional
	Failed *int32 `json:"failed,omitempty"`
}

// TriggerStatus is where a trigger stands.
type TriggerStatus struct {
	// Name is the trigger's.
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
	// Message says what the oldest of those waits for, or else why the last slot had no run.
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
	// Deliveries remembers the latest deliveries that got a run, oldest first. Each is the run's name, a
	// digest of the delivery's ID and a digest of its signed body, with commas between them.
	// +optional
	Deliveries []string `json:"deliveries,omitempty"`
}

// What marks a run that a trigger has started.
const (
	// LabelWorkflow names the Workflow, shortened as in LabelRun.
	LabelWorkflow = "windlass.dev/workflow"
	// LabelTrigger names the trigger.
	LabelTrigger = "windlass.dev/trigger"
	// AnnotationConcurrencyKey holds the trigger's `concurrencyKey`, rendered.
	AnnotationConcurrencyKey = "windlass.dev/concurrency-key"
	// AnnotationQueued keeps the run of a delivery from starting, until its trigger takes it off.
	// It holds the UID of the Workflow that the delivery came to.
	AnnotationQueued = "windlass.dev/queued"
	// AnnotationDelivery holds the digests of the ID and of the signed body of the delivery that a run was made for.
	// A restored Workflow recognises repeated deliveries by it.
	AnnotationDelivery = "windlass.dev/delivery"
)

// Reasons of the events that tell what became of a trigger's slots.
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
	// ReasonQueued is that of a run which waits for its turn.
	ReasonQueued          = "Queued"
	ReasonDeliveryRefused = "DeliveryRefused"
	ReasonSecretUnusable  = "SecretUnusable"
)
