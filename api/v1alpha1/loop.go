package v1alpha1

// ItemStatus is the record of one item of a loop.
type ItemStatus struct {
	// Index is the item's position in the whole loop.
	Index           int32 `json:"index"`
	ExecutionStatus `json:",inline"`
}

// LoopStatus is how far a loop, or a shard of one, has come.
type LoopStatus struct {
	// Total is the number of items.
	Total int32 `json:"total"`
	// Active counts the items at work.
	// +optional
	Active int32 `json:"active,omitempty"`
	// Queued counts those of them whose retry or nested run has yet to get a pod or a call going.
	// +optional
	Queued int32 `json:"queued,omitempty"`
	// Succeeded counts those that succeeded.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty"`
	// Failed counts those that are `Failed` or `Error`.
	// +optional
	Failed int32 `json:"failed,omitempty"`
	// Skipped counts those that `when` filtered out.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`
	// Cancelled counts those that were cancelled.
	// +optional
	Cancelled int32 `json:"cancelled,omitempty"`
	// Parallelism is the loop's, rendered.
	// +optional
	Parallelism int32 `json:"parallelism,omitempty"`
	// Shards is the number of shard Stages that are due so far.
	// +optional
	Shards int32 `json:"shards,omitempty"`
	// ShardsSeen is how many of them are known to have been made.
	// +optional
	ShardsSeen int32 `json:"shardsSeen,omitempty"`
	// Batches counts the TaskSets that calls have been assigned to.
	// +optional
	Batches int32 `json:"batches,omitempty"`
	// OutputBytes is the size so far of the outputs that are collected.
	// +optional
	OutputBytes int64 `json:"outputBytes,omitempty"`
	// Items is `stages.NAME.items`, once the loop has ended, if anything reads that.
	// +optional
	Items *Value `json:"items,omitempty"`
}
