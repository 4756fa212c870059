# Makes what Karpenter needs in OCI, from the output of `karpenter-oci policy -o json`. See docs/iam.md.

terraform {
  required_version = ">= 1.7"
  required_providers {
    oci = {
      source  = "oracle/oci"
      version = ">= 6.0"
    }
  }
}

provider "oci" {
  region = var.region
}

# Groups and policies can be written only in the tenancy's home region.
provider "oci" {
  alias  = "home"
  region = var.home_region
}

locals {
  # Terraform never evaluates what it decodes, so the names in this file stay text.
  policy = jsondecode(file(var.policy_file))

  # A group that was given by its OCID exists already.
  group           = try(local.policy.dynamicGroup, null)
  make_group      = try(!startswith(local.group.name, "ocid1."), false)
  identity_domain = try(local.group.identityDomain, null)

  stream_compartment = try(local.policy.streamCompartmentID, null)
}

resource "oci_identity_dynamic_group" "nodes" {
  count    = local.make_group && local.identity_domain == null ? 1 : 0
  provider = oci.home

  compartment_id = var.tenancy_id
  name           = local.group.name
  description    = "The nodes that ${var.name} launches"
  matching_rule  = local.group.matchingRule
}

resource "oci_identity_domains_dynamic_resource_group" "nodes" {
  count    = local.make_group && local.identity_domain != null ? 1 : 0
  provider = oci.home

  idcs_endpoint = coalesce(var.identity_domain_url, "unset")
  schemas       = ["urn:ietf:params:scim:schemas:oracle:idcs:DynamicResourceGroup"]
  display_name  = local.group.name
  description   = "The nodes that ${var.name} launches"
  matching_rule = local.group.matchingRule

  lifecycle {
    precondition {
      condition     = var.identity_domain_url != null
      error_message = "The policy names an identity domain: set identity_domain_url to that domain's URL."
    }
  }
}

# A policy holds at most 50 statements. In the root compartment it can name any other.
resource "oci_identity_policy" "karpenter" {
  count    = length(chunklist(local.policy.statements, 50))
  provider = oci.home

  compartment_id = var.tenancy_id
  name           = "${var.name}-${count.index + 1}"
  description    = "What ${var.name} and its nodes may do"
  statements     = chunklist(local.policy.statements, 50)[count.index]

  depends_on = [oci_identity_dynamic_group.nodes, oci_identity_domains_dynamic_resource_group.nodes]
}

resource "oci_streaming_stream" "notices" {
  count = local.stream_compartment == null ? 0 : 1

  compartment_id = local.stream_compartment
  name           = var.name
  partitions     = 1
}

resource "oci_events_rule" "preemption" {
  for_each = toset(local.stream_compartment == null ? [] : local.policy.nodeCompartmentIDs)

  compartment_id = each.value
  display_name   = "${var.name}-preemption"
  is_enabled     = true
  condition      = jsonencode({ eventType = ["com.oraclecloud.computeapi.instancepreemptionaction"] })

  actions {
    actions {
      action_type = "OSS"
      is_enabled  = true
      stream_id   = oci_streaming_stream.notices[0].id
    }
  }
}

output "stream_id" {
  description = "The value for the chart's settings.streamID."
  value       = one(oci_streaming_stream.notices[*].id)
}
