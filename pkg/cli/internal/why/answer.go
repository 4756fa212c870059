// Package why says why a pod is pending or has moved, why a node is what it is, and what keeps it from going.
//
// [Explainer] reads the cluster. Each answer is then a pure function of what was read: pending.go, launch.go,
// disruption.go and moved.go have one question each. designs/why.md gives the reasons.
package why

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Question is what an Answer is about.
type Question string

// The questions.
const (
	Pending    Question = "Pending"
	Move       Question = "Move"
	Launch     Question = "Launch"
	Disruption Question = "Disruption"
)

// Cause is one word for programs. Besides those below it can be the cause of an unavailable or passed-over offering, or
// the reason of an evacuation.
type Cause string

// The causes that keep a pod pending.
const (
	NodeComing       Cause = "NodeComing"
	NotForKarpenter  Cause = "NotForKarpenter"
	VolumeNotReady   Cause = "VolumeNotReady"
	VolumeZone       Cause = "VolumeZone"
	NoNodePool       Cause = "NoNodePool"
	NodePoolNotReady Cause = "NodePoolNotReady"
	NodePoolLimit    Cause = "NodePoolLimit"
	Taint            Cause = "Taint"
	NodeSelector     Cause = "NodeSelector"
	Requests         Cause = "Requests"
	Topology         Cause = "Topology"
)

// The causes that keep a node.
const (
	Unmanaged           Cause = "Unmanaged"
	Booting             Cause = "Booting"
	DoNotDisrupt        Cause = "DoNotDisrupt"
	PodDisruptionBudget Cause = "PodDisruptionBudget"
	NodePoolBudget      Cause = "NodePoolBudget"
	ConsolidationOff    Cause = "ConsolidationOff"
	ConsolidateAfter    Cause = "ConsolidateAfter"
	WindowClosed        Cause = "WindowClosed"
	DrainGroup          Cause = "DrainGroup"
	Cordoned            Cause = "Cordoned"
	Canaries            Cause = "Canaries"
	Resting             Cause = "Resting"
	NoReplacement       Cause = "NoReplacement"
	PodsMoving          Cause = "PodsMoving"
	TerminationDenied   Cause = "TerminationDenied"
	NotBlocked          Cause = "NotBlocked"
)

// The remaining causes.
const (
	Cheapest Cause = "Cheapest"
	Reserved Cause = "Reserved"
	// NotRecorded is a launch or a move of which there is no record.
	NotRecorded Cause = "NotRecorded"
	// NotKnown is all that cannot be told from outside the controller.
	NotKnown = Cause(placement.NotKnown)
)

// Answer answers one Question. Its JSON form is the CLI's output, and so a promise.
type Answer struct {
	Question Question `json:"question"`
	Reason
	// Also has further causes, which would remain if the first were fixed.
	Also    []Reason `json:"also,omitempty"`
	Details []string `json:"details,omitempty"`
	// PassedOver belongs to the question Launch.
	PassedOver []placement.PassedOver `json:"passedOver,omitempty"`
}

// Reason is a cause, a sentence that states it, and what to do about it, if anything.
type Reason struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// clause is a Reason whose sentence has yet to be made. Its text can follow "because".
type clause struct {
	cause     Cause
	text, fix string
}

func because(cause Cause, format string, args ...any) clause {
	return clause{cause: cause, text: fmt.Sprintf(format, args...)}
}

func (c clause) so(format string, args ...any) clause {
	c.fix = fmt.Sprintf(format, args...)
	return c
}

// answer makes one sentence of the statement and the first clause, and one of each further clause.
func answer(question Question, statement string, first clause, more ...clause) Answer {
	return Answer{
		Question: question, Reason: Reason{first.cause, sentence(statement + " because " + first.text), first.fix},
		Also: lo.Map(more, func(c clause, _ int) Reason { return Reason{c.cause, sentence("Also, " + c.text), c.fix} }),
	}
}

func sentence(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(text), " "), ".") + "."
}

// some joins the first few names.
func some(names []string) string {
	const most = 4
	switch n := len(names); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), n-most+1)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	default:
		return lo.FirstOrEmpty(names)
	}
}

// when gives a time, and how far it is from now.
func when(t, now time.Time) string {
	if t.After(now) {
		return fmt.Sprintf("%s (in %s)", t.UTC().Format(time.RFC3339), duration.HumanDuration(t.Sub(now)))
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), duration.HumanDuration(now.Sub(t)))
}
