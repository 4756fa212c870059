variable "policy_file" {
  description = "The file that holds the output of `karpenter-oci policy -o json`."
  type        = string
  default     = "policy.json"
}

variable "tenancy_id" {
  description = "The tenancy's OCID."
  type        = string
}

variable "region" {
  description = "The cluster's region, such as us-phoenix-1."
  type        = string
}

variable "home_region" {
  description = "The tenancy's home region."
  type        = string
}

variable "name" {
  description = "Names the policies, the stream and the rules. Give each cluster its own."
  type        = string
  default     = "karpenter"

  validation {
    condition     = can(regex("^[A-Za-z0-9._-]{1,80}$", var.name))
    error_message = "Use up to 80 letters, digits, periods, hyphens and underscores."
  }
}

variable "identity_domain_url" {
  description = "The URL of the identity domain, if the policy was printed with --identity-domain."
  type        = string
  default     = null
}
