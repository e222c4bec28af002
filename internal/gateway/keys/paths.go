package keys

import "strings"

// UnknownNamespace stands for the UID of a namespace that was deleted before the gateway could learn its UID.
const UnknownNamespace = "unknown"

// InstallationsFolder has one file for each installation that uses a repository, named by the installation's ID.
// The dot keeps it apart from the folders of namespaces.
const InstallationsFolder = "windlass.installations/"

// IsNamespaceUID reports whether a text can stand for a namespace in a path.
func IsNamespaceUID(text string) bool { return text == UnknownNamespace || isUID(text) }

// Path returns where a key or a folder lies in a store: NAMESPACE/REST lies at NAMESPACE/NAMESPACE-UID/REST.
func Path(key, namespaceUID string) string {
	namespace, rest, _ := strings.Cut(key, "/")
	return namespace + "/" + namespaceUID + "/" + rest
}

// ParsePath is the reverse of Path. Version 0.1.0 stored each file at its key, and such a path has no UID.
func ParsePath(path string) (key, namespaceUID string) {
	parts := strings.SplitN(path, "/", 3)
	if len(parts) < 3 || !IsNamespaceUID(parts[1]) {
		return path, ""
	}
	return parts[0] + "/" + parts[2], parts[1]
}

// LegacyOwnerPath is the file that says which namespace of a name owns the files whose paths have no UID.
func LegacyOwnerPath(namespace string) string { return namespace + "/legacy-owner" }
