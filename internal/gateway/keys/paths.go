package keys

import "strings"

// UnknownNamespace is used in place of the UID of a namespace that was deleted before the gateway could look it up.
const UnknownNamespace = "unknown"

// InstallationsFolder has one empty file for each installation that uses a repository, named by the installation's ID.
// A namespace's name cannot contain a dot, so this folder cannot clash with a namespace's.
const InstallationsFolder = "windlass.installations/"

// IsNamespaceUID reports whether text is a UID or UnknownNamespace.
func IsNamespaceUID(text string) bool { return text == UnknownNamespace || isUID(text) }

// Path returns where a key or a folder is stored on the volume or in a bucket: NAMESPACE/REST is stored at
// NAMESPACE/NAMESPACE-UID/REST. The UID keeps a new namespace from seeing the files of a deleted one of the same name.
func Path(key, namespaceUID string) string {
	namespace, remainder, _ := strings.Cut(key, "/")
	return namespace + "/" + namespaceUID + "/" + remainder
}

// ParsePath is the reverse of Path. Version 0.1.0 stored each file directly at its key, and for such a legacy path
// the UID is empty.
func ParsePath(path string) (key, namespaceUID string) {
	segments := strings.SplitN(path, "/", 3)
	if len(segments) < 3 || !IsNamespaceUID(segments[1]) {
		return path, ""
	}
	return segments[0] + "/" + segments[2], segments[1]
}

// LegacyOwnerPath returns the path of the file that records which namespace UID owns the legacy paths of a name.
func LegacyOwnerPath(namespace string) string { return namespace + "/legacy-owner" }
