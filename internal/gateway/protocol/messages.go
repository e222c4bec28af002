// Package protocol is what the gateway and its clients agree on. It imports no API types, so that the
// runner stays small.
package protocol

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

const (
	// Audience is that of the tokens which the gateway accepts.
	Audience = "windlass-gateway"
	// DefaultRepository is the repository of a run that names none.
	DefaultRepository = "default"
	// CertificateSecret is the Secret in which the manager keeps the gateway's certificate.
	CertificateSecret = "windlass-gateway-certificate"
	// CAKey is the key, in that Secret, of the authority that has signed it.
	CAKey = "ca.crt"
	// ServiceName is the gateway's.
	ServiceName = "windlass-gateway"
	// ProxyPort names, for the API server's proxy, the port of that Service which only reads.
	ProxyPort = "https:" + ServiceName + ":read"
	// TokenHeader has the token of a request through that proxy, which removes Authorization.
	TokenHeader = "Windlass-Token"
	// AddressAnnotation holds, on that Service, the URL of local mode's gateway, which has no pod.
	AddressAnnotation = "windlass.dev/address"
	// CAAnnotation holds its certificate there.
	CAAnnotation = "windlass.dev/authority"
	// ManagerCertificateSecret is the Secret in which the manager keeps its own certificate.
	ManagerCertificateSecret = "windlass-webhook-certificate"
	// ManagerService is the Service that the manager's certificate is for.
	ManagerService = "windlass-webhook-service"
	// ValidatingWebhooks is the webhook configuration that has the authority of that certificate.
	ValidatingWebhooks = "windlass-validating-webhook-configuration"
)

// ReaderAccount is the account whose tokens read history and archived logs. An admission policy decides who gets one.
const ReaderAccount = "windlass-history-reader"

// HistoryAudience returns the audience of such a token for a namespace, or without one for all.
func HistoryAudience(namespace string) string { return "windlass-history:" + namespace }

// StatusNoHistory answers a request for history where none is kept.
const StatusNoHistory = http.StatusGone

// FinishedRound is a run, or one of its reruns, that has ended.
type FinishedRound struct {
	Number   int32     `json:"number"`
	Finished time.Time `json:"finished"`
}

// The kinds of owner. An owner is written KIND/NAME/UID.
const (
	OwnerKindRun   = "runs"
	OwnerKindStage = "stages"
)

// CallbacksPath begins the path of a callback, which goes on with /NAMESPACE/TASKSET/TASK.
const CallbacksPath = "/v1/callbacks"

// HashToken returns what is stored of a callback's token.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// Scope is where something is stored, and with whom it goes.
type Scope struct {
	Repository string `json:"repository"`
	Namespace  string `json:"namespace"`
	Owner      string `json:"owner"`
}

// Blob is v1alpha1.Blob, to which it converts.
type Blob struct {
	Repository string `json:"repository"`
	Key        string `json:"key"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
}

// ObjectInfo answers an upload, and is an entry of a listing.
type ObjectInfo struct {
	Key  string `json:"key"`
	Size int64  `json:"size"`
	// Modified is when it was written. Only the gateway knows that.
	Modified time.Time `json:"-"`
}

// CacheEntry is a success that can be reused.
type CacheEntry struct {
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`
	// Blobs lists all that the outputs refer to.
	Blobs []Blob `json:"blobs,omitempty"`
	// MaxAge is how long the entry and its blobs are kept.
	MaxAge time.Duration `json:"maxAge"`
}

// CacheLookup asks for an entry. Its blobs are then kept for as long as the owner exists.
type CacheLookup struct {
	Owner string `json:"owner"`
	// MaxAge is the age of the oldest entry that will do.
	MaxAge time.Duration `json:"maxAge"`
}
