package repoconfig

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// holdsPrivateKey reports whether a Secret holds one of Windlass's private keys, which the gateway must never read.
// The two "authority" Secrets exist in installations that use the cert-manager component.
func holdsPrivateKey(secret string) bool {
	return secret == protocol.ManagerCertificateSecret ||
		secret == "windlass-webhook-authority" ||
		secret == "windlass-gateway-authority"
}

// NeededSecrets returns the names of the Secrets that the gateway should be allowed to read. The arguments are the
// data of ConfigMap, the data of LocationsConfigMap, and the Secrets that the gateway is allowed to read so far.
//
// The gateway writes LocationsConfigMap itself, and must not be able to widen its own access. So a location can keep
// a Secret that the administrator's list once named, but it cannot add one.
func NeededSecrets(list, locations map[string]string, granted []string) []string {
	repositories, err := Parse(list)
	if err != nil {
		// The gateway keeps using the last list that it could read, so it still needs the same Secrets.
		return granted
	}
	needed := sets.New[string]()
	for _, listed := range repositories {
		if secret := listed.Location().Secret(); secret != nil {
			needed.Insert(secret.Name)
		}
	}
	for _, location := range ParseLocations(locations) {
		if secret := location.Secret(); secret != nil && slices.Contains(granted, secret.Name) {
			needed.Insert(secret.Name)
		}
	}
	// In a Role, the empty name would allow requests that name no Secret.
	return slices.DeleteFunc(sets.List(needed), func(name string) bool { return name == "" || holdsPrivateKey(name) })
}
