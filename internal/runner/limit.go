package runner

const (
	// podMessages is the room that the kubelet shares out evenly among the messages of a pod's containers.
	podMessages = 12 << 10
	// injected is how many containers a service mesh and the like may add to a pod without harm.
	injected = 6
)

// ResultSizeLimit returns the size of the largest report that arrives whole from a pod of so many containers,
// init containers included.
func ResultSizeLimit(containers int) int { return min(MaxResultSize, podMessages/containers) }
