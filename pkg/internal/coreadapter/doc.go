// Package coreadapter holds what leans on the internals of Karpenter core, beyond its CloudProvider interface.
//
// Most of these reliances would break in silence. So [CheckVersion] refuses a core that was not tested, and
// TestMirroredPartsOfCoreAreUnchanged fails when the source of one changes: testdata/mirrored.yaml names that source
// and the code of ours to read again. The tests below show each reliance at work.
//
//   - The manager passes a context on to each controller, and core passes it on to GetInstanceTypes ([WithContext]):
//     TestOrdinaryWorkloadStaysSpreadThroughAStormAndTheReturnToSpot, TestNodeMovesBackOnlyToABetterShapeThatIsAvailable.
//   - Controllers put their names in the context ([AskedByOverlays], [AskedByDriftCheck], [AskedByScheduler]):
//     TestMirroredPartsOfCoreAreUnchanged.
//   - The cache's informers take a transform ([DropManagedFields]): TestTheCacheHoldsNoManagedFields.
//   - Core's list has one controller of each type, and five share a cost tracker ([Controllers]):
//     TestSwapLeavesOneCostTrackerAndEveryOtherController.
//   - The disruption loop has six methods, and calls one at a time ([KindOf]): TestEveryMethodOfCoreHasAKind.
//   - That loop pauses for ten seconds, and its methods wait on the clock that they are given ([Pace]):
//     TestMirroredPartsOfCoreAreUnchanged.
//   - A claim is given up 15 minutes after its Registered condition last changed ([ExtendRegistration]):
//     TestBareMetalHasLongerToStartThanAVM.
//   - A global sets how many instance types a claim lists ([KeepAllInstanceTypes]):
//     TestPreferredShapeIsLaunchedAlthough600TypesAreCheaper.
//   - The scheduler can be run apart from the provisioner, and without NodePools ([Simulator]):
//     TestPodsWaitForEveryReplacementAndThenMoveAQuarterAtATime.
//   - A pod can be added to one of the scheduler's nodes before it solves for the rest ([Packing]):
//     TestTheBillReturnsAfterRolloutsAndABurst.
//   - The provisioner notes each pod's claim, and takes a preference for that claim's name as a host name ([KeepingPlans]):
//     TestPendingPodsGetNoSecondNodeWhileTheirsBoot.
//   - Those notes are made before a claim is launched ([Siblings]): TestSmallWorkloadsShareTheCheapestCapacityPools.
//   - The default spread needs a selector from an owner or a Service ([WithoutSelectors]):
//     TestWhatTheUserWroteWinsOverSpreading.
//   - The queue and the lifecycle controller carry on if what they delete stays ([WithDrainer], [Controllers.HoldTermination]):
//     TestCoreLeavesTheDrainToTheMover.
//   - Core neither plans for nor drains a pod that its Node owns, as a released pod is:
//     TestCorePlansNoRoomForAReleasedPod.
//   - Static NodePools are refilled on certain events ([RegisterStaticProvisioning]):
//     TestStaticNodePoolIsRefilledBeforeItsPodsMove.
package coreadapter
