package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StageSpec holds a stage's workload and policy. Its expressions are evaluated anew for each attempt.
// After the Stage is created, only `suspend`, `cancel` and `result` can be changed.
// +kubebuilder:pruning:PreserveUnknownFields
type StageSpec struct {
	Work `json:",inline"`
	// ServiceAccountName is the service account of the stage's pods. The default is `default`.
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

	// Origin is set by the manager on a Stage that it creates. Users cannot set it.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Origin StageOrigin `json:"origin,omitzero"`
}

// StageStatus says how far a stage has come, and how it ended.
// +structType=atomic
type StageStatus struct {
	ExecutionStatus `json:",inline"`
	// Loop counts the items of a loop.
	// +optional
	Loop *LoopStatus `json:"loop,omitempty"`
	// Items holds the status of each item that has begun, in order.
	// A loop of more than 200 items keeps these in its shard Stages instead.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Items []ItemStatus `json:"items,omitempty"`
	// Policies names the WorkflowPolicies that applied when a standalone Stage started, from the one that wins.
	// +optional
	Policies []string `json:"policies,omitempty"`
	// FrozenPolicies holds the copies of their defaults that the Stage took then.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	FrozenPolicies []FrozenPolicy `json:"frozenPolicies,omitempty"`
	// ObservedGeneration is the generation of the spec that this status is for. It is -1 until the first status.
	// It is absent once the Stage has ended, because no change of the spec can alter the outcome.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds `Completed` and `Succeeded`. On a standalone Stage it can also hold `Reconciling` or `Stalled`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ExecutionStatus is the status of one stage, or of one item of a loop, over all of its attempts.
type ExecutionStatus struct {
	Outcome        `json:",inline"`
	AttemptHistory `json:",inline"`
	// Disruptions is the number of lost attempts that `retry.disruptions` has allowed for.
	// +optional
	Disruptions int32 `json:"disruptions,omitempty"`
	// Outputs holds the outputs, once the last attempt has ended.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// StartedAt is when the stage or the item began.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`
	// FinishedAt is when its last attempt ended.
	// +optional
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	// RetryWindowStart is the time from which `retry.maxDuration` counts. It is the start of the first attempt,
	// moved later by the time that further attempts have waited for locks and `parallelism` limits.
	// +optional
	RetryWindowStart *metav1.MicroTime `json:"retryWindowStart,omitempty"`
	// Worked says when each of the latest attempts was running. The rest of the time was spent waiting.
	// It is not set for the items of a loop, which have only `periods`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Worked []WorkSpan `json:"worked,omitempty"`
	// Periods says when the stage or the item worked, and when it waited and for what. It holds the latest 32.
	// The time before the first period was spent waiting for the work to start.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Periods []Period `json:"periods,omitempty"`
	// Cache is the result of looking the stage up in the cache. Its field `notCached` says why the cache was not used.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Cache *CacheLookup `json:"cache,omitempty"`
	// Launch describes the pod, call, wait or nested run of the current attempt, or of the last one.
	// +optional
	Launch Launch `json:"launch,omitzero"`
}

// WorkSpan is the time for which an attempt's container, call or nested run was running, as the manager saw it.
type WorkSpan struct {
	// Attempt is the attempt's number.
	Attempt int32 `json:"attempt"`
	// From is when the work began.
	From metav1.MicroTime `json:"from"`
	// To is when it ended.
	// +optional
	To *metav1.MicroTime `json:"to,omitempty"`
}

// Launch is one start of a workload: one pod, call, wait or nested run.
// An attempt usually has one launch. It has another if its pod is lost before it has started.
type Launch struct {
	// Number is the number of earlier launches. It never resets, so it gives each launch a name of its own.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Name is the name of the pod, the TaskSet or the run, once that is known to have been created.
	// +optional
	Name string `json:"name,omitempty"`
	// Batch is the name of the TaskSet that will hold the call of a loop's item.
	// It is stored before the TaskSet is created, so that a restarted manager cannot put the call in another.
	// +optional
	Batch string `json:"batch,omitempty"`
	// Pod is the name of the shared pod that the attempt is claimed for, under `pod.reuse`. It is stored before the
	// attempt is sent there. The attempt's log goes by `name`, which is set once the attempt has started.
	// +optional
	Pod string `json:"pod,omitempty"`
	// NotBefore is the time at which the retry backoff before this launch ends.
	// +optional
	NotBefore *metav1.MicroTime `json:"notBefore,omitempty"`
	// Holds lists the launch's permits of locks and `parallelism` limits. They are stored before the work starts.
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
	// Queued is true for a nested run while none of its stages is running.
	// +optional
	Queued bool `json:"queued,omitempty"`
	// IP is the address of a daemon's pod, once that has been ready.
	// +optional
	IP string `json:"ip,omitempty"`
	// StuckSince is when the launch met a problem that may clear, such as a failed image pull.
	// The attempt ends if the problem lasts for ten minutes.
	// +optional
	StuckSince *metav1.MicroTime `json:"stuckSince,omitempty"`
	// Stop is set once the launch is being stopped.
	// +optional
	Stop *StopRequest `json:"stop,omitempty"`
}

// StopRequest records that a launch is being stopped, and the state in which its attempt will end.
type StopRequest struct {
	State `json:",inline"`
	// At is when the manager decided to stop the launch.
	At metav1.MicroTime `json:"at"`
}

// Stage is one stage being executed. A run creates a Stage for each of its stages that starts.
// A Stage that a user creates is a standalone Stage, and runs by itself.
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
	// +kubebuilder:default={"observedGeneration":-1}
	Status StageStatus `json:"status,omitzero"`
}

// StageList is a list of Stages.
// +kubebuilder:object:root=true
type StageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Stage `json:"items"`
}
