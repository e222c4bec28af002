// Package handover describes the data that deleted namespaces and other installations have left, and what an
// administrator has decided about it. `windlass storage` shows the Report and writes the Decisions, and the gateway
// acts on them.
package handover

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// ConfigMap holds the Decisions. It lies in Windlass's own namespace, so only administrators can write it.
	ConfigMap = "windlass-storage"
	// Discard is the decision to delete what a namespace has left.
	Discard = "discard"
	// TakenOver is the decision that another installation has ended, and that its files are this one's.
	TakenOver = "taken-over"
)

// Decisions is the data of the ConfigMap. The value of a NamespaceKey is Discard, or the UID of the later namespace
// of that name to which the data has been handed back. The value of an InstallationKey is TakenOver.
type Decisions map[string]string

// NamespaceKey returns the key of the decision about a deleted namespace.
func NamespaceKey(name, uid string) string { return "namespace." + name + "." + uid }

// InstallationKey returns the key of the decision about another installation.
func InstallationKey(id string) string { return "installation." + id }

// Holder returns the UID of the namespace that has the data of the one with a UID. That is the same UID unless the data
// has been handed back, which may have happened several times.
func (d Decisions) Holder(name, uid string) string {
	// The bound ends a cycle, which only an edit by hand can make.
	for range len(d) {
		next := d[NamespaceKey(name, uid)]
		if next == "" || next == Discard {
			break
		}
		uid = next
	}
	return uid
}

// Inherited returns the UIDs of the earlier namespaces whose data the one with a UID has.
func (d Decisions) Inherited(name, uid string) []string {
	var inherited []string
	for _, key := range slices.Sorted(maps.Keys(d)) {
		earlier, found := strings.CutPrefix(key, NamespaceKey(name, ""))
		if found && earlier != uid && d.Holder(name, earlier) == uid {
			inherited = append(inherited, earlier)
		}
	}
	return inherited
}

// Discards reports whether what a namespace has left is to be deleted.
func (d Decisions) Discards(name, uid string) bool { return d[NamespaceKey(name, uid)] == Discard }

// HasTakenOver reports whether the files of another installation are this one's.
func (d Decisions) HasTakenOver(id string) bool { return d[InstallationKey(id)] == TakenOver }

// Report is the gateway's answer to GET /v1/storage.
type Report struct {
	// Installation is the ID of this installation, which is the UID of its namespace.
	Installation string       `json:"installation"`
	Repositories []Repository `json:"repositories"`
	Leftovers    []Leftover   `json:"leftovers"`
	// Errors says what could not be examined, and so is missing from the report.
	Errors []string `json:"errors,omitempty"`
}

// Repository is the state of one repository.
type Repository struct {
	Name string `json:"name"`
	// OtherInstallations has the IDs of those that have used the repository, and have not been taken over.
	OtherInstallations []string `json:"otherInstallations,omitempty"`
	// FilesToMove counts the files that are still on the volume, though the repository is a bucket.
	FilesToMove int `json:"filesToMove,omitempty"`
}

// Leftover is what a namespace that this cluster does not have has left.
type Leftover struct {
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
	Records   int    `json:"records"`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
	// LastUsed is when its last run ended, or its last file was written.
	LastUsed time.Time `json:"lastUsed"`
}
