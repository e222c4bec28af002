package v1alpha1

import "cmp"

// Location is a place outside Windlass. It has exactly one of its five kinds. The pod reaches it
// itself, with a Secret of its own namespace. Its strings may hold expressions.
type Location struct {
	// S3 is an object in S3, or in a store that speaks its protocol. Its Secret has `accessKeyId`,
	// `secretAccessKey` and, optionally, `sessionToken`.
	// +optional
	S3 *BucketLocation `json:"s3,omitempty"`
	// GCS is an object in Google Cloud Storage. Its Secret has `serviceAccountKey`.
	// +optional
	GCS *BucketLocation `json:"gcs,omitempty"`
	// Azure is a blob in Azure Storage. Its Secret has `accountKey` or `sasToken`.
	// +optional
	Azure *BucketLocation `json:"azure,omitempty"`
	// HTTP is read with GET and written with PUT. Its Secret has `username` and `password`, or `token`.
	// +optional
	HTTP *HTTPLocation `json:"http,omitempty"`
	// Git is a checkout, and can only be read. Its Secret has `username` and `password`, or
	// `ssh-privatekey` and `known_hosts`.
	// +optional
	Git *GitLocation `json:"git,omitempty"`
	// Archive is how the files are packed there, `None` by default.
	// +optional
	Archive ArchiveFormat `json:"archive,omitempty"`
}

// ArchiveFormat is a way to pack files: `None`, `Tar` or `Zip`.
type ArchiveFormat string

// The archives.
const (
	ArchiveNone ArchiveFormat = "None"
	ArchiveTar  ArchiveFormat = "Tar"
	ArchiveZip  ArchiveFormat = "Zip"
)

// BucketLocation is an object in a bucket, or a folder of them.
type BucketLocation struct {
	// Endpoint is the store's URL. It is the provider's by default; for Azure it is the account's, and required.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// Bucket is the bucket, or Azure's container.
	Bucket string `json:"bucket"`
	// Key names the object. If there is none of that name, it is the folder of those below it.
	Key string `json:"key"`
	// Region is S3's.
	// +optional
	Region string `json:"region,omitempty"`
	// SecretRef has the credentials. Without it, they are the pod's own, if it has any.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

// HTTPLocation is a file at a URL.
type HTTPLocation struct {
	// URL is an `http` or `https` address. A value placed after the host is percent-escaped,
	// unless it is wrapped in `raw()`.
	URL string `json:"url"`
	// Headers are sent with the request.
	// +optional
	Headers []Header `json:"headers,omitempty"`
	// SecretRef has the credentials.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

// GitLocation is a revision of a repository.
type GitLocation struct {
	// URL is the repository's, over HTTP, HTTPS or SSH.
	URL string `json:"url"`
	// Revision is a branch, a tag, a full ref or a commit. It is the default branch by default.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Depth limits the history to so many commits. All of it is fetched by default.
	// +optional
	Depth int32 `json:"depth,omitempty"`
	// SecretRef has the credentials.
	// +optional
	SecretRef *SecretRef `json:"secretRef,omitempty"`
}

// SecretRef names a Secret of the same namespace.
type SecretRef struct {
	// Name is the Secret's name.
	Name string `json:"name"`
	// Keys gives the Secret's own key for each that it names differently, as in `accessKeyId: accesskey`.
	// +optional
	Keys map[string]string `json:"keys,omitempty"`
}

// IsSet reports whether the location has any of its kinds.
func (l *Location) IsSet() bool {
	return l.Bucket() != nil || l.HTTP != nil || l.Git != nil
}

// Bucket returns the location's `s3`, `gcs` or `azure`, or nil.
func (l *Location) Bucket() *BucketLocation { return cmp.Or(l.S3, l.GCS, l.Azure) }

// Secret returns the location's `secretRef`, or nil.
func (l *Location) Secret() *SecretRef {
	switch {
	case l.Bucket() != nil:
		return l.Bucket().SecretRef
	case l.HTTP != nil:
		return l.HTTP.SecretRef
	case l.Git != nil:
		return l.Git.SecretRef
	}
	return nil
}
