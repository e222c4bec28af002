package v1alpha1

// ItemStatus is the status of one item of a loop.
type ItemStatus struct {
	// Index is the item's position in the whole loop.
	Index int32 `json:"index"`
	// Label is the item's value as one short line, for display. It is empty for an artifact, and for a value that is
	// the same as the index.
	// +optional
	Label string `json:"label,omitempty"`

	ExecutionStatus `json:",inline"`
}

// LoopStatus is the progress of a loop, or of one shard of a loop.
type LoopStatus struct {
	// Total is the number of items.
	Total int32 `json:"total"`
	// Active is the number of items that are running.
	// +optional
	Active int32 `json:"active,omitempty"`
	// Queued is the number of active items whose retry or nested run has not yet started a pod or a call.
	// +optional
	Queued int32 `json:"queued,omitempty"`
	// Succeeded is the number of items that succeeded.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty"`
	// Failed is the number of items that ended as `Failed` or `Error`.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// Skipped is the number of items for which `when` was false.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`
	// Cancelled is the number of items that were cancelled.
	// +optional
	Cancelled int32 `json:"cancelled,omitempty"`
	// Parallelism is the value of the loop's `parallelism`.
	// +optional
	Parallelism int32 `json:"parallelism,omitempty"`
	// Shards is the number of shard Stages that the loop has decided to create so far.
	// +optional
	Shards int32 `json:"shards,omitempty"`
	// ShardsSeen is the number of those that are known to have been created.
	// +optional
	ShardsSeen int32 `json:"shardsSeen,omitempty"`
	// FirstOpenShard is the number, from 0, of the first shard that has not ended.
	// +optional
	FirstOpenShard int32 `json:"firstOpenShard,omitempty"`
	// FirstFailedShard is the number of the first shard that has a failed item, if any has.
	// +optional
	FirstFailedShard int32 `json:"firstFailedShard,omitempty"`
	// Batches is the number of TaskSets that the loop's calls have been assigned to.
	// +optional
	Batches int32 `json:"batches,omitempty"`
	// OutputBytes is the size of the outputs that have been collected from the items so far.
	// +optional
	OutputBytes int64 `json:"outputBytes,omitempty"`
	// Items is the value of `stages.NAME.items`. It is set when the loop ends, if any expression reads it.
	// +optional
	Items *Value `json:"items,omitempty"`
}
