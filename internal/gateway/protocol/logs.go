package protocol

import (
	"net/http"
	"slices"
	"strings"
)

// StatusNodeFailed answers a request to archive a log that the pod's node did not serve.
const StatusNodeFailed = http.StatusBadGateway

// LogGap begins the line that stands in an archived log for a part that is left out.
const LogGap = "[windlass: part of this log is left out here"

// kubeletNotices has the starts of the errors that a kubelet sends in a successful answer, at the end of a log.
var kubeletNotices = []string{
	"unable to retrieve container logs for ",
	"failed to try resolving symlinks in path ",
	"failed to open log file ",
	"failed to create fsnotify watcher: ",
}

// IsKubeletNotice reports whether the text after a log's last newline is the kubelet's error, and not the container's.
func IsKubeletNotice(text string) bool {
	return slices.ContainsFunc(kubeletNotices, func(notice string) bool { return strings.HasPrefix(text, notice) })
}

// LogsAudience returns the audience of a Reader's token that reads the archived logs of a namespace.
func LogsAudience(namespace string) string { return "windlass-logs:" + namespace }

// EraserAudience returns the audience of a Reader's token that deletes records of a namespace, with their logs.
func EraserAudience(namespace string) string { return "windlass-delete-history:" + namespace }
