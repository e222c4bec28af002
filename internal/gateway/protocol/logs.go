package protocol

import (
	"net/http"
	"slices"
	"strings"
)

// StatusNodeFailed answers a request to archive a log that the pod's node did not serve.
const StatusNodeFailed = http.StatusBadGateway

// LogGapPrefix begins the line that stands in an archived log for a part that is left out.
const LogGapPrefix = "[windlass: part of this log is left out here"

// kubeletErrorPrefixes has the starts of the errors that a kubelet sends in a successful answer, at the end of a log.
var kubeletErrorPrefixes = []string{
	"unable to retrieve container logs for ",
	"failed to try resolving symlinks in path ",
	"failed to open log file ",
	"failed to create fsnotify watcher: ",
}

// IsKubeletError reports whether the text after a log's last newline is the kubelet's error, and not the container's.
func IsKubeletError(text string) bool {
	return slices.ContainsFunc(kubeletErrorPrefixes, func(notice string) bool { return strings.HasPrefix(text, notice) })
}

// LogsAudience returns the audience of a Reader's token that reads the archived logs of a namespace.
func LogsAudience(namespace string) string { return "windlass-logs:" + namespace }

// EraseHistoryAudience returns the audience of a Reader's token that deletes records of a namespace, with their logs.
func EraseHistoryAudience(namespace string) string { return "windlass-delete-history:" + namespace }
