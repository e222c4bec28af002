package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// Lock is a semaphore that all runs of a namespace share. Waiters get it by priority, then by age.
// +kubebuilder:pruning:PreserveUnknownFields
type Lock struct {
	// Name is any text of up to 253 bytes, and may hold expressions.
	Name string `json:"name"`
	// Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
	// Where limits differ, the lowest holds.
	// +optional
	Limit *intstr.IntOrString `json:"limit,omitempty"`
	// LimitFrom reads the limit from a ConfigMap, where 0 closes the lock.
	// +optional
	LimitFrom *ValueSource `json:"limitFrom,omitempty"`
}

// ValueSource says where a value is kept.
// +kubebuilder:pruning:PreserveUnknownFields
type ValueSource struct {
	// ConfigMapKeyRef names a key of a ConfigMap in the run's namespace.
	ConfigMapKeyRef KeyRef `json:"configMapKeyRef"`
}

// KeyRef names one key of an object.
// +kubebuilder:pruning:PreserveUnknownFields
type KeyRef struct {
	// Name is the object's name.
	Name string `json:"name"`
	// Key is the key.
	Key string `json:"key"`
}

// Permit is one place in a lock, or one of the slots that a `parallelism` allows.
type Permit struct {
	// Name is the lock's. For a slot it is the UID of the run or the loop that has the limit, or `runs` for
	// the limit of a namespace's active runs.
	Name string `json:"name"`
	// Slot is true for a slot.
	// +optional
	Slot bool `json:"slot,omitempty"`
	// Limit is the number of places.
	Limit int32 `json:"limit"`
	// Lender is the enclosing holder whose place in the lock is borrowed.
	// +optional
	Lender string `json:"lender,omitempty"`
}

// HeldPermits is all that one run or one attempt holds.
type HeldPermits struct {
	// Holder identifies the run or the attempt.
	Holder string `json:"holder"`
	// Holds is what it holds.
	Holds []Permit `json:"holds"`
}
