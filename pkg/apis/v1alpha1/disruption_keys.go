package v1alpha1

// Annotations that the provider writes on NodeClaims that are due to go. Times are in RFC 3339.
const (
	// AnnotationMaintenanceEvent is the OCID of the instance's next maintenance event.
	AnnotationMaintenanceEvent = Group + "/maintenance-event"
	// AnnotationMaintenanceWindow is when that maintenance may start. It is absent if OCI gives no time.
	AnnotationMaintenanceWindow = Group + "/maintenance-window"
	// AnnotationEmptySince is when the last pod left a node that the provider cordoned.
	AnnotationEmptySince = Group + "/empty-since"
	// AnnotationExpiresAt is when a DrainGroup's member expires. It appears when the member joins the queue.
	AnnotationExpiresAt = Group + "/expires-at"
	// AnnotationEvacuation records, as JSON, why the node's pods are being moved off it, and by when.
	AnnotationEvacuation = Group + "/evacuation"
	// AnnotationRetryAfter is when drift or consolidation may try again to move a node whose pods could not be moved.
	AnnotationRetryAfter = Group + "/retry-after"
	// AnnotationPlannedPool is on a NodeClaim that consolidation made, and names the spot capacity pool to try first.
	AnnotationPlannedPool = Group + "/planned-pool"
	// AnnotationReplacementFor is on a NodeClaim that was made for an evacuation, and holds that evacuation's ID.
	AnnotationReplacementFor = Group + "/replacement-for"
	// AnnotationTrialFor is on a NodeClaim that only tries out a changed OCINodeClass. It belongs to no NodePool, and
	// this names the one whose nodes it stands for.
	AnnotationTrialFor = Group + "/trial-for"
)

// Annotations of pods.
const (
	// AnnotationSurge is for users to set. With "false", the pod is evicted without its successor being started first.
	AnnotationSurge = Group + "/surge"
	// AnnotationReleased is on a pod that was taken out of its ReplicaSet, so that its successor starts while it still
	// serves. It records, as JSON, what is needed to put the pod back.
	AnnotationReleased = Group + "/released"
	// AnnotationMoved is on the successor of a pod that had to leave its node. It records, as JSON, which pod that was
	// and why it left.
	AnnotationMoved = Group + "/moved"
	// AnnotationSurgeRefused is on a pod that was put back because its successor could not be made, and says why.
	AnnotationSurgeRefused = Group + "/surge-refused"
)
