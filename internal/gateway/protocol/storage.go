// Package protocol describes the data that deleted namespaces and other installations have left, and what an
// administrator has decided about it. `windlass storage` shows the Report and writes the Decisions, and the gateway
// acts on them.
package protocol

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// DecisionsConfigMap holds the Decisions. It lies in Windlass's own namespace, so only administrators can write it.
	DecisionsConfigMap = "windlass-storage"
	// DecisionDiscard is the decision to delete what a namespace has left.
	DecisionDiscard = "discard"
	// DecisionTakenOver is the decision that another installation has ended, and that its files are this one's.
	DecisionTakenOver = "taken-over"
)

// StorageDecisions is the data of the DecisionsConfigMap. The value of a NamespaceDecisionKey is Discard, or the UID of the later namespace
// of that name to which the data has been handed back. The value of an InstallationDecisionKey is DecisionTakenOver.
type StorageDecisions map[string]string

// NamespaceDecisionKey returns the key of the decision about a deleted namespace.
func NamespaceDecisionKey(name, uid string) string { return "namespace." + name + "." + uid }

// InstallationDecisionKey returns the key of the decision about another installation.
func InstallationDecisionKey(id string) string { return "installation." + id }

// OwnerUID returns the UID of the namespace that has the data of the one with a UID. That is the same UID unless the data
// has been handed back, which may have happened several times.
func (d StorageDecisions) OwnerUID(name, uid string) string {
	// The bound ends a cycle, which only an edit by hand can make.
	for range len(d) {
		next := d[NamespaceDecisionKey(name, uid)]
		if next == "" || next == DecisionDiscard {
			break
		}
		uid = next
	}
	return uid
}

// InheritedUIDs returns the UIDs of the earlier namespaces whose data the one with a UID has.
func (d StorageDecisions) InheritedUIDs(name, uid string) []string {
	var inherited []string
	for _, key := range slices.Sorted(maps.Keys(d)) {
		earlier, found := strings.CutPrefix(key, NamespaceDecisionKey(name, ""))
		if found && earlier != uid && d.OwnerUID(name, earlier) == uid {
			inherited = append(inherited, earlier)
		}
	}
	return inherited
}

// IsDiscarded reports whether what a namespace has left is to be deleted.
func (d StorageDecisions) IsDiscarded(name, uid string) bool {
	return d[NamespaceDecisionKey(name, uid)] == DecisionDiscard
}

// IsTakenOver reports whether the files of another installation are this one's.
func (d StorageDecisions) IsTakenOver(id string) bool {
	return d[InstallationDecisionKey(id)] == DecisionTakenOver
}

// StorageReport is the gateway's answer to GET /v1/storage.
type StorageReport struct {
	// Installation is the ID of this installation, which is the UID of its namespace.
	Installation string             `json:"installation"`
	Repositories []RepositoryReport `json:"repositories"`
	Leftovers    []Leftover         `json:"leftovers"`
	// Errors says what could not be examined, and so is missing from the report.
	Errors []string `json:"errors,omitempty"`
}

// RepositoryReport is the state of one repository.
type RepositoryReport struct {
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
