# The declarations of Karpenter core that the provider copies or depends on, with a digest of their source.
- file: controllers/controllers.go
  names: [NewControllers]
  ours: Controllers, which rebuilds the holders of the cost tracker
  digest: sha256-2487bfe7f585
- file: controllers/disruption/controller.go
  names: [pollingPeriod, Register, NewMethods, Reconcile, disrupt]
  ours: Pace, KindOf, and that the wrappers of the methods need no lock
  digest: sha256-4e47a4347cfe
- file: controllers/disruption/types.go
  names: [NewCandidate]
  ours: the planner, which asks for candidates as repair does and checks the rest itself
  digest: sha256-c49b637964a0
- file: controllers/provisioning/scheduling/scheduler.go
  names: [Solve, updateCachedPodData, addToExistingNode]
  ours: Packing
  digest: sha256-2fabe65cf13d
- file: controllers/disruption/queue.go
  names: [waitOrTerminate, StartCommand, CompleteCommand, recordCandidateDisrupted]
  ours: what an evacuation does in place of core's queue, and its metrics
  digest: sha256-c01d41db8a6c
- file: controllers/nodeclaim/disruption/controller.go
  names: [Reconcile]
  ours: AskedByDriftCheck, and the errors after which that controller backs off
  digest: sha256-0c29f036dfd9
- file: controllers/nodeclaim/disruption/drift.go
  names: [Reconcile, isDrifted]
  ours: the sandbox of `karpenter-oci plan`, which moves its clock on and has only the methods that these call
  digest: sha256-8f69b0204d24
- file: controllers/nodeclaim/lifecycle/liveness.go
  names: [registrationTimeout, Reconcile]
  ours: RegistrationTimeout and ExtendRegistration
  digest: sha256-96041f06ffe2
- file: controllers/nodeoverlay/controller.go
  names: [Reconcile]
  ours: AskedByOverlays
  digest: sha256-81acce4969bb
- file: controllers/provisioning/provisioner.go
  names: [Reconcile, Schedule, NewScheduler]
  ours: Simulator, the order of the lists that KeepingPlans sees, and how an evacuation wakes the provisioner
  digest: sha256-b0cd7d4e840a
- file: controllers/provisioning/scheduling/defaultconstraints.go
  names: [Inject, defaultSelector, services, resolveOwnerContribution]
  ours: WithoutSelectors
  digest: sha256-4b2c3de689ae
- file: controllers/provisioning/scheduling/nodeclaimtemplate.go
  names: [MaxInstanceTypes, ToNodeClaim]
  ours: KeepAllInstanceTypes, and the length of the shortlist
  digest: sha256-4dde5d392874
- file: controllers/provisioning/scheduling/preferences.go
  names: [Relax]
  ours: the order in which spread.Yielding goes through a pod's choices, and what KeepingPlans expects core to give up first
  digest: sha256-a335d51a0438
- file: controllers/provisioning/scheduling/queue.go
  names: [byCPUAndMemoryDescending]
  ours: which pods KeepingPlans takes to be placed ahead of new ones
  digest: sha256-6aba42cf496f
- file: controllers/provisioning/scheduling/scheduler.go
  names: [subtractMax]
  ours: spread.WithinLimits
  digest: sha256-1b1a7fa32c71
- file: controllers/state/cluster.go
  names: [ConsolidationState, MarkForDeletion, NominateNodeForPod]
  ours: when the removal of empty nodes looks again, and how an evacuation marks nodes
  digest: sha256-3341ab811228
- file: controllers/static/provisioning/controller.go
  names: [Register]
  ours: RegisterStaticProvisioning
  digest: sha256-e1595423a38b
- file: operator/injection/injection.go
  names: [WithOptionsOrDie]
  ours: WithContext, and the flags that pkg/operator adds
  digest: sha256-e86619f03fc6
- file: controllers/nodeclaim/lifecycle/controller.go
  names: [finalize, ensureTerminationGracePeriodTerminationTimeAnnotation]
  ours: WithDrainer, and the deadline of a deleted claim
  digest: sha256-fdd86c7c130f
- file: controllers/node/termination/controller.go
  names: [finalize, awaitDrain, Register]
  ours: HoldTermination, and the Drained condition as the sign that core's drain has begun
  digest: sha256-58d3ffb7a01b
- file: utils/pod/scheduling.go
  names: [IsReschedulable, IsDrainable, IsOwnedByNode]
  ours: that core overlooks a released pod
  digest: sha256-8b76c88b2cb6
