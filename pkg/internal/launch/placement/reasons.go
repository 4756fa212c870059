package placement

import (
	"encoding/json"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// These keep the annotation under 4 KB. Core copies it to the Node, and every watcher of nodes then holds it.
const (
	mostPassedOver = 8
	longestMessage = 160
)

// Reasons says why a launch chose what it did, as it is stored in an annotation. Users' clusters hold it, so fields can
// only be added.
type Reasons struct {
	Zone ZoneChoice `json:"zone"`
	// PassedOver has the cheapest first, and More counts those that were left out.
	PassedOver []PassedOver `json:"passedOver,omitempty"`
	More       int          `json:"more,omitempty"`
}

// ZoneChoice says what settled a launch's zone.
type ZoneChoice string

// The ways in which a zone is settled.
const (
	// ZoneOnlyOffered is the only one in which the NodePool and its NodeClass offer the shape.
	ZoneOnlyOffered ZoneChoice = "OnlyOffered"
	// ZoneRequired is the only one that the claim allowed.
	ZoneRequired ZoneChoice = "Required"
	// ZoneOnlyAvailable is the only one in which the offering could be launched.
	ZoneOnlyAvailable ZoneChoice = "OnlyAvailable"
	// ZoneBalanced was chosen among several, to spread the NodePool's nodes.
	ZoneBalanced ZoneChoice = "Balanced"
	// ZoneNotChosen is that of a standby node, or of a launch that an earlier call began.
	ZoneNotChosen ZoneChoice = "NotChosen"
)

// PassedOver is an instance type, as one capacity type, that had room for the pods and that was cheaper or preferred.
type PassedOver struct {
	InstanceType string   `json:"instanceType"`
	CapacityType string   `json:"capacityType"`
	Zones        []string `json:"zones"`
	// HourlyPrice is in USD, with NodeOverlays. It is zero for a reservation, and if the price is not known.
	HourlyPrice float64           `json:"hourlyPrice,omitempty"`
	Cause       unavailable.Cause `json:"cause"`
	// Label is the key of the requirement that ruled it out, if one did.
	Label   string `json:"label,omitempty"`
	Message string `json:"message,omitempty"`
}

// The causes for passing over an offering that is not unavailable.
const (
	// NodePoolRequirement is a capacity type that the NodePool does not allow.
	NodePoolRequirement unavailable.Cause = "NodePoolRequirement"
	// NodeClaimRequirement is what the NodePool allows and the claim does not.
	NodeClaimRequirement unavailable.Cause = "NodeClaimRequirement"
	ReservationFull      unavailable.Cause = "ReservationFull"
	OverShare            unavailable.Cause = "OverShare"
	// Spreading is spot in a capacity pool or a zone that had more of the NodePool's nodes.
	Spreading       unavailable.Cause = "Spreading"
	ShapePreference unavailable.Cause = "ShapePreference"
	// Distribution is the doing of a distribution's Rank hook or decorator.
	Distribution unavailable.Cause = "Distribution"
	// OutOfTime is spot that was left untried, so that on-demand could be launched within the launch timeout.
	OutOfTime      unavailable.Cause = "OutOfTime"
	StandbyStarted unavailable.Cause = "StandbyStarted"
	// NotKnown is the cause in a launch that an earlier call began, whose reasons were lost with that call.
	NotKnown unavailable.Cause = "NotKnown"
)

// Annotation is the value to store.
func (r Reasons) Annotation() string { return string(lo.Must(json.Marshal(r))) }

// ReasonsIn reads the Reasons among the annotations of a claim or its Node. It reports false for a node of an earlier release.
func ReasonsIn(annotations map[string]string) (Reasons, bool) {
	var r Reasons
	err := json.Unmarshal([]byte(annotations[v1alpha1.AnnotationLaunchReasons]), &r)
	return r, err == nil && r.Zone != ""
}
