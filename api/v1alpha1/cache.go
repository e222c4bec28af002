package v1alpha1

// Cache lets a stage reuse the outputs of an earlier success in the same namespace instead of running.
// +kubebuilder:pruning:PreserveUnknownFields
type Cache struct {
	// MaxAge is how long after a success its outputs may be reused. The default is `168h`.
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`
	// Key identifies the work: a success is reused only by a stage with the same key.
	// The default is a hash of everything that the work depends on.
	// With the default key, a stage is not cached if it depends on something that Windlass cannot know.
	// +optional
	Key string `json:"key,omitempty"`
}

// CacheLookup is the result of looking a stage up in the cache, which happens before its first attempt.
type CacheLookup struct {
	// Fingerprint identifies the cache key and the versions of the ConfigMaps and Secrets that went into it.
	// The stage's success is stored in the cache only if the fingerprint is still the same when the stage ends.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Images maps each image whose tag was resolved to the digest that is in the key. The pods run that digest.
	// +optional
	Images map[string]string `json:"images,omitempty"`
	// NotCached says why the stage runs without the cache, if it does.
	// +optional
	NotCached string `json:"notCached,omitempty"`
	// Hit holds the outputs that were found in the cache, while a pod copies them to their `to` locations.
	// +optional
	Hit Values `json:"hit,omitempty"`
}
