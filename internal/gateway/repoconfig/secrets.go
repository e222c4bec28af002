package repoconfig

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// holdsPrivateKey reports whether a Secret is one that the gateway must never read.
// The two authorities are those of the component cert-manager.
func holdsPrivateKey(secret string) bool {
	return secret == protocol.ManagerCertificateSecret || secret == "windlass-webhook-authority" ||
		secret == "windlass-gateway-authority"
}

// NeededSecrets returns the names of the Secrets that the gateway may read, given the data of ConfigMap and of
// LocationsConfigMap, and the Secrets that it may read so far.
//
// The gateway itself writes the locations. So a location can keep a Secret that the administrator's list once named,
// but it cannot add one.
func NeededSecrets(list, locations map[string]string, granted []string) []string {
	repositories, err := Parse(list)
	if err != nil {
		// The gateway goes on with the last list that it could read.
		return granted
	}
	needed := sets.New[string]()
	for _, repository := range repositories {
		if secret := repository.Location().Secret(); secret != nil {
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
