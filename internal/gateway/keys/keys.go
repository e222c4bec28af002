package keys

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// ManagerWriter is the WRITER part of a key that was not uploaded by a pod.
const ManagerWriter = "manager"

// The fixed parts of keys.
const (
	retainedFolder    = "retained"
	cacheFolder       = "cache"
	logsFolder        = "logs"
	holdsFolder       = "holds"
	checkpointsFolder = "checkpoints"
	absenceMarkerFile = "absent"
	logExtension      = ".log"
)

// Class is the kind of file that a key names.
type Class int

const (
	// Foreign is a file that does not belong to the gateway.
	Foreign Class = iota
	// Blob is an artifact or a large value, which is deleted with its owner.
	Blob
	// Log is the archived log of one container.
	Log
	// Checkpoint names the blob that a stage or an item has saved for its next attempt.
	Checkpoint
	// Retained is an artifact that outlives its owner.
	Retained
	// Hold lists blobs that a cache entry, or a user of that entry, still needs after their owner is gone.
	Hold
	// AbsenceMarker records since when an owner has been missing, and whether it is known to have been deleted.
	AbsenceMarker
	// CacheEntry is the stored form of a protocol.CacheEntry.
	CacheEntry
)

// IsReadable reports whether clients may see files of this class. The other classes are internal to the gateway.
func (c Class) IsReadable() bool { return c == Blob || c == Log || c == Retained }

// IsOwned reports whether files of this class are in an owner's folder.
func (c Class) IsOwned() bool {
	return slices.Contains([]Class{Blob, Log, Checkpoint, Hold, AbsenceMarker}, c)
}

// segmentMatcher reports whether one slash-separated segment of a key is valid.
type segmentMatcher func(segment string) bool

const (
	labelPattern  = `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`
	maxNameLength = 253
)

var (
	isLabel   = matchPattern(labelPattern)
	isLogFile = matchPattern(labelPattern + regexp.QuoteMeta(logExtension))
	isDomain  = matchPattern(`[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*`)
	isUID     = matchPattern(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	isRandom  = matchPattern(`[0-9a-f]{32}`)
	isHash    = matchPattern(`[0-9A-Za-z][-_0-9A-Za-z]{0,127}`)
	isKind    = oneOf(protocol.OwnerKindRun, protocol.OwnerKindStage)
)

// forms lists, for each class, what each segment of its keys must look like.
var forms = map[Class][]segmentMatcher{
	Blob:          {isLabel, isKind, isName, isUID, isWriter, isRandom},
	Log:           {isLabel, isKind, isName, isUID, oneOf(logsFolder), isName, isLogFile},
	Checkpoint:    {isLabel, isKind, isName, isUID, oneOf(checkpointsFolder), isHash},
	Retained:      {isLabel, oneOf(retainedFolder), isName, isUID, isWriter, isRandom},
	Hold:          {isLabel, isKind, isName, isUID, oneOf(holdsFolder), isHash},
	AbsenceMarker: {isLabel, isKind, isName, isUID, oneOf(absenceMarkerFile)},
	CacheEntry:    {isLabel, oneOf(cacheFolder), isHash},
}

func matchPattern(pattern string) segmentMatcher {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString
}

func oneOf(words ...string) segmentMatcher {
	return func(segment string) bool { return slices.Contains(words, segment) }
}

func isName(segment string) bool { return len(segment) <= maxNameLength && isDomain(segment) }

func isWriter(segment string) bool { return segment == ManagerWriter || isUID(segment) }

// matchesPrefix reports whether segments match a whole form or its beginning.
func matchesPrefix(form []segmentMatcher, segments []string) bool {
	if len(segments) > len(form) {
		return false
	}
	for i, segment := range segments {
		if !form[i](segment) {
			return false
		}
	}
	return true
}

// Key is a parsed key.
type Key struct {
	Class     Class
	Namespace string
	// Owner is set only if Class.IsOwned.
	Owner Owner
}

// Parse parses a key. If the key has none of the known forms, the result's class is Foreign.
func Parse(key string) Key {
	segments := strings.Split(key, "/")
	for class, form := range forms {
		if len(segments) != len(form) || !matchesPrefix(form, segments) {
			continue
		}
		parsed := Key{Class: class, Namespace: segments[0]}
		if class.IsOwned() {
			parsed.Owner = ownerFromSegments(segments)
		}
		return parsed
	}
	return Key{}
}

// IsKeyOrFolder reports whether text is a key of one of the classes, or a folder that can contain such keys.
// A folder ends in a slash.
func IsKeyOrFolder(text string, classes ...Class) bool {
	trimmed, isFolder := strings.CutSuffix(text, "/")
	segments := strings.Split(trimmed, "/")
	return slices.ContainsFunc(classes, func(class Class) bool {
		isPartial := len(segments) < len(forms[class])
		return matchesPrefix(forms[class], segments) && isFolder == isPartial
	})
}

// RetainedFolder returns the folder of a namespace's retained blobs.
func RetainedFolder(namespace string) string { return namespace + "/" + retainedFolder + "/" }

// CacheEntryKey returns the key of a cache entry, or an error with the status 400 if an argument is malformed.
func CacheEntryKey(namespace, hash string) (string, error) {
	key := namespace + "/" + cacheFolder + "/" + hash
	if Parse(key).Class != CacheEntry {
		return "", protocol.Errorf(http.StatusBadRequest,
			"a cache entry needs the name of a namespace, and a hash of up to 128 letters and digits")
	}
	return key, nil
}
