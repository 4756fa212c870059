package v1alpha1

// Annotations with which the provider keeps track of its nodes and instances. Times are in RFC 3339.
const (
	// AnnotationClusterUID is the UID of kube-system in the cluster that the Node joined.
	AnnotationClusterUID = Group + "/cluster-uid"
	// AnnotationNodeClaimName is on a Node, and holds the name of its NodeClaim.
	AnnotationNodeClaimName = Group + "/nodeclaim-name"
	// AnnotationNodeClaimBackup is on a Node. It holds, as JSON, what is needed to make its NodeClaim again.
	AnnotationNodeClaimBackup = Group + "/nodeclaim-backup"
	// AnnotationAdoptedAt is on a NodeClaim that took over a running node, and says when it did.
	AnnotationAdoptedAt = Group + "/adopted-at"
	// AnnotationOrphansHeldSince is on the Namespace kube-system while the provider keeps orphaned instances because
	// there were many at once.
	AnnotationOrphansHeldSince = Group + "/orphans-held-since"
	// AnnotationRemoveOrphansUntil is set by an administrator on the Namespace kube-system. Until that time the
	// provider removes orphaned instances however many there are.
	AnnotationRemoveOrphansUntil = Group + "/remove-orphans-until"
)
