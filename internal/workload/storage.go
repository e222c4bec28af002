package workload

import (
	"path"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// StageStorageScope returns where the gateway keeps what a Stage makes, given the Stage that has the spec: with its
// outermost run, or else with itself.
func StageStorageScope(definer *v1alpha1.Stage) v1alpha1.StorageScope {
	if origin := definer.Spec.Origin; origin.Root != "" {
		return RunStorageScope(origin.InheritedSettings)
	}
	return v1alpha1.StorageScope{Owner: path.Join(protocol.OwnerKindStage, definer.Name, string(definer.UID))}
}

// RunStorageScope returns the shelf of an outermost run.
func RunStorageScope(lineage v1alpha1.InheritedSettings) v1alpha1.StorageScope {
	return v1alpha1.StorageScope{Repository: lineage.Repository, Owner: path.Join(protocol.OwnerKindRun, lineage.Root, string(lineage.RootUID))}
}
