# `make test-terraform` writes the three policy files, and runs these plans against mocks of the provider.

mock_provider "oci" {}

mock_provider "oci" {
  alias = "home"
}

variables {
  tenancy_id  = "ocid1.tenancy.oc1..example"
  region      = "us-phoenix-1"
  home_region = "us-ashburn-1"
}

run "spot_in_the_default_domain" {
  command = plan
  variables {
    policy_file = "spot.json"
  }
  assert {
    condition     = oci_identity_policy.karpenter[0].statements == tolist(jsondecode(file("spot.json")).statements)
    error_message = "The policy is not what the command printed."
  }
  assert {
    condition     = oci_identity_dynamic_group.nodes[0].matching_rule == "ALL {instance.compartment.id='ocid1.compartment.oc1..nodes'}"
    error_message = "The dynamic group does not match the nodes."
  }
  assert {
    condition     = one(oci_events_rule.preemption["ocid1.compartment.oc1..nodes"].actions[0].actions).stream_id == oci_streaming_stream.notices[0].id
    error_message = "No rule sends the nodes' notices to the stream."
  }
}

run "many_compartments_in_another_domain_without_a_stream" {
  command = plan
  variables {
    policy_file         = "large.json"
    identity_domain_url = "https://domain.example.com"
  }
  assert {
    condition     = length(oci_identity_policy.karpenter) == 2 && flatten(oci_identity_policy.karpenter[*].statements) == jsondecode(file("large.json")).statements
    error_message = "The statements are not divided between two policies."
  }
  assert {
    condition     = length(oci_identity_dynamic_group.nodes) == 0 && length(oci_identity_domains_dynamic_resource_group.nodes) == 1 && length(oci_events_rule.preemption) == 0
    error_message = "Want one group, in the identity domain, and no rule."
  }
}

run "another_domain_needs_its_url" {
  command = plan
  variables {
    policy_file = "large.json"
  }
  expect_failures = [oci_identity_domains_dynamic_resource_group.nodes]
}

run "a_name_that_looks_like_a_template_stays_text" {
  command = plan
  variables {
    policy_file = "edited.json"
  }
  assert {
    condition     = oci_identity_dynamic_group.nodes[0].name == "$${var.region}"
    error_message = "The name was evaluated."
  }
}

run "a_name_that_oci_would_refuse" {
  command = plan
  variables {
    policy_file = "spot.json"
    name        = "a\" b"
  }
  expect_failures = [var.name]
}
