package protocol

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Deleted namespaces and other installations can leave data in the gateway's repositories and in history.
// `windlass storage` shows that data as a StorageReport. It then writes what the administrator wants done with the
// data as StorageDecisions, and the gateway carries them out.

const (
	// DecisionsConfigMap holds the StorageDecisions. It is in Windlass's own namespace, so only administrators can
	// write it.
	DecisionsConfigMap = "windlass-storage"
	// DecisionDiscard tells the gateway to delete the data of a deleted namespace.
	DecisionDiscard = "discard"
	// DecisionTakenOver tells the gateway that another installation is gone, and that its files belong to this one.
	DecisionTakenOver = "taken-over"
)

// StorageDecisions is the data of DecisionsConfigMap. It has two kinds of entry:
//
//   - The value of a NamespaceDecisionKey is either DecisionDiscard or the UID of a newer namespace with the same name.
//     A UID hands the data back to that namespace, for example after a restore.
//   - The value of an InstallationDecisionKey is DecisionTakenOver.
type StorageDecisions map[string]string

// NamespaceDecisionKey returns the key of the decision about a deleted namespace.
func NamespaceDecisionKey(name, uid string) string { return "namespace." + name + "." + uid }

// InstallationDecisionKey returns the key of the decision about another installation.
func InstallationDecisionKey(id string) string { return "installation." + id }

// OwnerUID returns the UID of the namespace that owns the data stored under a namespace's name and UID. That is uid
// itself unless the data has been handed back, which may have happened several times in a row.
func (d StorageDecisions) OwnerUID(name, uid string) string {
	// The loop is bounded in case someone has edited a cycle into the ConfigMap.
	for range len(d) {
		next := d[NamespaceDecisionKey(name, uid)]
		if next == "" || next == DecisionDiscard {
			break
		}
		uid = next
	}
	return uid
}

// InheritedUIDs returns the UIDs of the earlier namespaces whose data has been handed back to the given namespace.
func (d StorageDecisions) InheritedUIDs(name, uid string) []string {
	var inherited []string
	for _, key := range slices.Sorted(maps.Keys(d)) {
		earlierUID, hasSameName := strings.CutPrefix(key, NamespaceDecisionKey(name, ""))
		if hasSameName && earlierUID != uid && d.OwnerUID(name, earlierUID) == uid {
			inherited = append(inherited, earlierUID)
		}
	}
	return inherited
}

// IsDiscarded reports whether an administrator wants the data of a deleted namespace to be deleted.
func (d StorageDecisions) IsDiscarded(name, uid string) bool {
	return d[NamespaceDecisionKey(name, uid)] == DecisionDiscard
}

// IsTakenOver reports whether an administrator has given the files of another installation to this one.
func (d StorageDecisions) IsTakenOver(id string) bool {
	return d[InstallationDecisionKey(id)] == DecisionTakenOver
}

// StorageReport is the response to GET /v1/storage.
type StorageReport struct {
	// Installation is the ID of this installation, which is the UID of its namespace.
	Installation string             `json:"installation"`
	Repositories []RepositoryReport `json:"repositories"`
	Leftovers    []Leftover         `json:"leftovers"`
	// Errors says what could not be examined, and is therefore missing from the report.
	Errors []string `json:"errors,omitempty"`
}

// RepositoryReport is the state of one repository.
type RepositoryReport struct {
	Name string `json:"name"`
	// OtherInstallations lists the IDs of other installations that have used the repository and have not been
	// taken over.
	OtherInstallations []string `json:"otherInstallations,omitempty"`
	// FilesToMove counts the files that are still on the volume although the repository has become a bucket.
	FilesToMove int `json:"filesToMove,omitempty"`
}

// Leftover sums up the data of one namespace that does not exist in this cluster.
type Leftover struct {
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
	Records   int    `json:"records"`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
	// LastUsed is when the namespace's last run ended or its last file was written, whichever is later.
	LastUsed time.Time `json:"lastUsed"`
}
