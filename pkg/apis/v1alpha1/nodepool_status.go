package v1alpha1

// ConditionTemplateValid is a condition of a NodePool. It is false if Karpenter accepts the NodePool although no node
// can have its name or taints, and is absent otherwise. It has no bearing on the NodePool's Ready, which is core's.
const ConditionTemplateValid = "TemplateValid"
