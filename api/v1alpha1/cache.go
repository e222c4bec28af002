package v1alpha1

// Cache lets a stage take the outputs of an earlier success in its namespace, and not run.
// +kubebuilder:pruning:PreserveUnknownFields
type Cache struct {
	// MaxAge is how long a success is reused, `168h` by default.
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`
	// Key says which successes count as the same. By default it is a hash of everything that the work
	// depends on, and a stage that depends on something which cannot be known is not cached.
	// +optional
	Key string `json:"key,omitempty"`
}

// CacheLookup records what was found when a stage with `cache` was looked up, before its first attempt.
type CacheLookup struct {
	// Fingerprint identifies the key, and the versions of the ConfigMaps and Secrets in it. A success is
	// stored only if these are still the same when it ends.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Images maps each image whose tag was resolved to the digest that is in the key. The pods run that digest.
	// +optional
	Images map[string]string `json:"images,omitempty"`
	// NotCached says why the stage runs without the cache, if it does.
	// +optional
	NotCached string `json:"notCached,omitempty"`
	// Hit holds the outputs that were found, while a pod sends them `to` their locations.
	// +optional
	Hit Values `json:"hit,omitempty"`
}
