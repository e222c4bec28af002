package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StageSpec is a stage's workload and policy, with its expressions unrendered. Only `suspend`,
// `cancel` and `result` can be changed.
// +kubebuilder:pruning:PreserveUnknownFields
type StageSpec struct {
	Work `json:",inline"`
	// ServiceAccountName is the account of the stage's pods, `default` by default.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Scope holds the values that the expressions read.
	// +optional
	// +structType=atomic
	Scope ExpressionScope `json:"scope,omitzero"`

	RunControls `json:",inline"`
	// Result answers an approval, or ends the wait for a delegate.
	// +optional
	Result *StageResult `json:"result,omitempty"`

	// Origin is set by the manager on a Stage that it makes.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Origin StageOrigin `json:"origin,omitzero"`
}

// StageStatus is the record of a stage's execution.
// +structType=atomic
type StageStatus struct {
	ExecutionStatus `json:",inline"`
	// Loop counts the items of a loop.
	// +optional
	Loop *LoopStatus `json:"loop,omitempty"`
	// Items holds the records of the items that have begun, in order. A loop of more than 200 items
	// keeps them in shard Stages.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Items []ItemStatus `json:"items,omitempty"`
	// Conditions holds `Completed` and `Succeeded`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ExecutionStatus is the record of one workload, over all of its attempts.
type ExecutionStatus struct {
	Outcome        `json:",inline"`
	AttemptHistory `json:",inline"`
	// Outputs holds the outputs, once the last attempt has ended.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// StartedAt is when the execution began.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`
	// FinishedAt is when its last attempt ended.
	// +optional
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	// RetryWindowStart is the time from which `retry.maxDuration` counts. It is the start of the first attempt,
	// moved later by the time that further attempts have waited for locks and slots.
	// +optional
	RetryWindowStart *metav1.MicroTime `json:"retryWindowStart,omitempty"`
	// Worked holds when each of the latest attempts was at work. The rest of the time was spent waiting.
	// The items of a loop have only `periods`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Worked []WorkSpan `json:"worked,omitempty"`
	// Periods says when the execution worked, and when it waited and for what. It holds the latest 32 periods.
	// Until the first one, the execution waited for its work to start.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Periods []Period `json:"periods,omitempty"`
	// Cache records the lookup of a stage that has `cache`. Its field `notCached` says why the cache was not used.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Cache *CacheLookup `json:"cache,omitempty"`
	// Launch is the current or last pod, call, wait or nested run.
	// +optional
	Launch Launch `json:"launch,omitzero"`
}

// WorkSpan is the time for which an attempt's container, call or nested run was at work, as the manager saw it.
type WorkSpan struct {
	// Attempt is the attempt's number.
	Attempt int32 `json:"attempt"`
	// From is when the work began.
	From metav1.MicroTime `json:"from"`
	// To is when it ended.
	// +optional
	To *metav1.MicroTime `json:"to,omitempty"`
}

// Launch is one pod, call, wait or nested run.
type Launch struct {
	// Number counts the earlier launches, and never resets. It runs ahead of the attempts when a
	// pod that never started is replaced.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Name is the name of the pod, the TaskSet or the run, once that is known to have been created.
	// +optional
	Name string `json:"name,omitempty"`
	// Batch names the TaskSet that is to have the call of a loop's item. It is written down before that is made.
	// +optional
	Batch string `json:"batch,omitempty"`
	// NotBefore is the end of the pause before this launch.
	// +optional
	NotBefore *metav1.MicroTime `json:"notBefore,omitempty"`
	// Holds are its locks and slots. They are written down before the launch is made.
	// +optional
	Holds []Permit `json:"holds,omitempty"`
	// WaitingSince is when a sleep or an approval began.
	// +optional
	WaitingSince *metav1.MicroTime `json:"waitingSince,omitempty"`
	// Deadline is when the attempt times out.
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// Started is true once the container or the call has been seen to run.
	// +optional
	Started bool `json:"started,omitempty"`
	// Queued is true of a nested run while none of its stages is at work.
	// +optional
	Queued bool `json:"queued,omitempty"`
	// IP is the address of a daemon's pod, once that has been ready.
	// +optional
	IP string `json:"ip,omitempty"`
	// StuckSince is when the launch met an obstacle that it will wait ten minutes for.
	// +optional
	StuckSince *metav1.MicroTime `json:"stuckSince,omitempty"`
	// Stop is set once the launch is being stopped.
	// +optional
	Stop *StopRequest `json:"stop,omitempty"`
}

// StopRequest is the decision to stop a launch, with the state that its attempt will end in.
type StopRequest struct {
	State `json:",inline"`
	// At is when that was decided.
	At metav1.MicroTime `json:"at"`
}

// Stage is one stage being executed. A run makes them, and one applied alone runs alone.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wlstage,categories=windlass
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=`.metadata.labels.windlass\.dev/run`
// +kubebuilder:printcolumn:name=Stage,type=string,JSONPath=`.metadata.labels.windlass\.dev/stage`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Attempt,type=integer,JSONPath=`.status.attempt`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type Stage struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec StageSpec `json:"spec"`
	// +optional
	Status StageStatus `json:"status,omitzero"`
}

// StageList is a list of Stages.
// +kubebuilder:object:root=true
type StageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Stage `json:"items"`
}
