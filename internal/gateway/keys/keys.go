// Package keys decides what the keys of a repository look like. A key of any other form is not the
// gateway's: it is never served, listed or deleted.
//
//	NAMESPACE/KIND/NAME/UID/WRITER/RANDOM
//	NAMESPACE/KIND/NAME/UID/logs/POD/CONTAINER.log
//	NAMESPACE/KIND/NAME/UID/holds/DIGEST
//	NAMESPACE/KIND/NAME/UID/absent
//	NAMESPACE/retained/NAME/UID/WRITER/RANDOM
//	NAMESPACE/cache/HASH
//
// Clients see only keys. In a store, the UID of the namespace follows its name: see Path.
package keys

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// ManagerWriter is the writer of what no pod has written.
	ManagerWriter = "manager"

	retained = "retained"
	cache    = "cache"
	logs     = "logs"
	holds    = "holds"
	absent   = "absent"
	logFile  = ".log"

	maxName = 253
)

type part func(string) bool

const labelPattern = `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`

var (
	isLabel   = matching(labelPattern)
	isLogFile = matching(labelPattern + regexp.QuoteMeta(logFile))
	isDomain  = matching(`[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`)
	isUID     = matching(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	isRandom  = matching(`[0-9a-f]{32}`)
	isHash    = matching(`[0-9A-Za-z][-_0-9A-Za-z]{0,127}`)
	isKind    = oneOf(protocol.OwnerKindRun, protocol.OwnerKindStage)
)

func matching(pattern string) part { return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString }
func oneOf(words ...string) part {
	return func(text string) bool { return slices.Contains(words, text) }
}
func isName(text string) bool   { return len(text) <= maxName && isDomain(text) }
func isWriter(text string) bool { return text == ManagerWriter || isUID(text) }

// Class is what a key holds.
type Class int

// The classes. Foreign is that of a key which is not the gateway's.
const (
	Foreign Class = iota
	Blob
	Log
	Retained
	Hold
	AbsenceMarker
	CacheEntry
)

var forms = map[Class][]part{
	Blob:          {isLabel, isKind, isName, isUID, isWriter, isRandom},
	Log:           {isLabel, isKind, isName, isUID, oneOf(logs), isName, isLogFile},
	Retained:      {isLabel, oneOf(retained), isName, isUID, isWriter, isRandom},
	Hold:          {isLabel, isKind, isName, isUID, oneOf(holds), isHash},
	AbsenceMarker: {isLabel, isKind, isName, isUID, oneOf(absent)},
	CacheEntry:    {isLabel, oneOf(cache), isHash},
}

// IsReadable reports whether clients may see keys of the class.
func (c Class) IsReadable() bool { return c == Blob || c == Log || c == Retained }

// IsOwned reports whether keys of the class lie in an owner's folder.
func (c Class) IsOwned() bool { return c == Blob || c == Log || c == Hold || c == AbsenceMarker }

// begins reports whether parts are a form, or the start of it.
func begins(form []part, parts []string) bool {
	return len(parts) <= len(form) && slices.EqualFunc(form[:len(parts)], parts, func(fits part, text string) bool { return fits(text) })
}

// Key is what the name of an object says.
type Key struct {
	Class     Class
	Namespace string
	// Owner is set if the class is owned.
	Owner Owner
}

// Parse reads a key.
func Parse(key string) Key {
	parts := strings.Split(key, "/")
	for class, form := range forms {
		if len(parts) == len(form) && begins(form, parts) {
			parsed := Key{Class: class, Namespace: parts[0]}
			if class.IsOwned() {
				parsed.Owner = Owner{Namespace: parts[0], Kind: parts[1], Name: parts[2], UID: parts[3]}
			}
			return parsed
		}
	}
	return Key{}
}

// IsKeyOrFolder reports whether a path is a key of one of the classes, or a folder of such keys, with a slash at its end.
func IsKeyOrFolder(path string, classes ...Class) bool {
	folder, isFolder := strings.CutSuffix(path, "/")
	parts := strings.Split(folder, "/")
	return slices.ContainsFunc(classes, func(class Class) bool {
		return begins(forms[class], parts) && isFolder == (len(parts) < len(forms[class]))
	})
}

// RetainedFolder is where a namespace's retained blobs are.
func RetainedFolder(namespace string) string { return namespace + "/" + retained + "/" }

// CacheEntryKey returns the key of a cache entry.
func CacheEntryKey(namespace, hash string) (string, error) {
	key := namespace + "/" + cache + "/" + hash
	if Parse(key).Class != CacheEntry {
		return "", protocol.Errorf(http.StatusBadRequest, "a cache entry needs the name of a namespace, and a hash of up to 128 letters and digits")
	}
	return key, nil
}

// Owner is a run, or a Stage that stands alone.
type Owner struct{ Namespace, Kind, Name, UID string }

// ParseOwner reads KIND/NAME/UID.
func ParseOwner(namespace, text string) (Owner, error) {
	parts := append([]string{namespace}, strings.Split(text, "/")...)
	if len(parts) != 4 || !begins(forms[Blob], parts) {
		return Owner{}, protocol.Errorf(http.StatusBadRequest,
			"an owner is NAMESPACE/runs/NAME/UID or NAMESPACE/stages/NAME/UID, which %.200q is not", namespace+"/"+text)
	}
	return Owner{Namespace: namespace, Kind: parts[1], Name: parts[2], UID: parts[3]}, nil
}

// String returns KIND/NAME/UID.
func (o Owner) String() string { return o.Kind + "/" + o.Name + "/" + o.UID }

// Folder holds all that goes with the owner.
func (o Owner) Folder() string { return o.Namespace + "/" + o.String() + "/" }

// NewKey returns a key that no blob has had.
func (o Owner) NewKey(writer string, retain bool) string {
	if retain {
		o.Kind = retained
	}
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	return o.Folder() + writer + "/" + hex.EncodeToString(random[:])
}

// LogFolder holds the logs of a pod.
func (o Owner) LogFolder(pod string) string { return o.Folder() + logs + "/" + pod + "/" }

// LogKey returns the key of a container's log.
func (o Owner) LogKey(pod, container string) string { return o.LogFolder(pod) + container + logFile }

// HoldKey returns the key of a hold on some of the owner's blobs.
func (o Owner) HoldKey(digest string) string { return o.Folder() + holds + "/" + digest }

// AbsenceMarkerKey returns the key of the file that says since when the owner is missing, and whether it was seen to go.
func (o Owner) AbsenceMarkerKey() string { return o.Folder() + absent }
