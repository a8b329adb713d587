# Buckets and policies for replication_mode = "client", the default. Add no S3 replication rule between these buckets.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

provider "aws" {
  region = var.regions[0]
}

variable "name" {
  description = "The start of every name. A bucket is called NAME-REGION."
  type        = string
}

variable "key" {
  description = "The key of the state that the policies cover."
  type        = string
  default     = "app.tfstate"
}

variable "regions" {
  description = "One to three regions, the primary first."
  type        = list(string)
  default     = ["us-east-1", "us-west-2", "eu-west-1"]

  validation {
    condition     = contains([1, 2, 3], length(var.regions)) && length(distinct(var.regions)) == length(var.regions)
    error_message = "List one to three different regions."
  }
}

module "bucket" {
  source   = "../modules/bucket"
  for_each = toset(var.regions)
  name     = "${var.name}-${each.key}"
  region   = each.key
}

module "policies" {
  source      = "../modules/policies"
  bucket_arns = [for region in var.regions : module.bucket[region].arn]
  key         = var.key
}

resource "aws_iam_policy" "state" {
  for_each = toset(["read", "plan", "apply", "estate"])
  name     = "${var.name}-state-${each.key}"
  policy   = module.policies.json[each.key]
}

output "policy_arns" {
  description = "Attach these to your roles."
  value       = { for role, policy in aws_iam_policy.state : role => policy.arn }
}

output "backend" {
  description = "The arguments of the backend block."
  value = {
    bucket = module.bucket[var.regions[0]].name
    region = var.regions[0]
    key    = var.key
    replica_buckets = [
      for region in slice(var.regions, 1, length(var.regions)) : { bucket = module.bucket[region].name, region = region }
    ]
    use_lockfile = true
    state_tags   = { terraform = "state" }
    lock_tags    = { terraform = "lock" }
  }
}
