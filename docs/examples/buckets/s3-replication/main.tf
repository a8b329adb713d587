# Two buckets that replicate to each other, a global table and policies, for replication_mode = "s3".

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
  description = "The primary's region, the standby's, and a third for the table, which needs three to be strongly consistent."
  type        = list(string)
  default     = ["us-east-1", "us-west-2", "us-east-2"]

  validation {
    condition     = length(var.regions) == 3 && length(distinct(var.regions)) == 3
    error_message = "List three different regions."
  }
}

locals {
  primary = var.regions[0]
  standby = var.regions[1]
  peer    = { (local.primary) = local.standby, (local.standby) = local.primary }

  # The primary's name gives the LockIDs that stock Terraform uses.
  lock_id_prefix = module.bucket[local.primary].name
}

module "bucket" {
  source   = "../modules/bucket"
  for_each = local.peer
  name     = "${var.name}-${each.key}"
  region   = each.key
}

resource "aws_iam_role" "replication" {
  name = "${var.name}-state-replication"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "s3.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "replication" {
  name = "replicate"
  role = aws_iam_role.replication.id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect   = "Allow"
        Action   = ["s3:GetReplicationConfiguration", "s3:ListBucket"]
        Resource = [for bucket in module.bucket : bucket.arn]
      },
      {
        Effect = "Allow"
        Action = [
          "s3:GetObjectVersionForReplication", "s3:GetObjectVersionAcl", "s3:GetObjectVersionTagging",
          "s3:ReplicateObject", "s3:ReplicateDelete", "s3:ReplicateTags",
        ]
        Resource = [for bucket in module.bucket : "${bucket.arn}/*"]
      },
    ]
  })
}

resource "aws_s3_bucket_replication_configuration" "to_peer" {
  for_each   = local.peer
  depends_on = [module.bucket, aws_iam_role_policy.replication]
  region     = each.key
  bucket     = module.bucket[each.key].name
  role       = aws_iam_role.replication.arn

  rule {
    id     = "to-${each.value}"
    status = "Enabled"
    # A narrower filter must match KEY.journal as well as KEY.
    filter {}
    # Without this, a deleted workspace, and each finished run's journal, stays in the other bucket.
    delete_marker_replication {
      status = "Enabled"
    }
    destination {
      bucket = module.bucket[each.value].arn
    }
  }
}

resource "aws_dynamodb_table" "locks" {
  name                        = "${var.name}-locks"
  billing_mode                = "PAY_PER_REQUEST"
  hash_key                    = "LockID"
  stream_enabled              = true
  stream_view_type            = "NEW_AND_OLD_IMAGES"
  deletion_protection_enabled = true

  attribute {
    name = "LockID"
    type = "S"
  }

  # An eventually consistent table would let two regions take the same lock.
  dynamic "replica" {
    for_each = slice(var.regions, 1, 3)
    content {
      region_name      = replica.value
      consistency_mode = "STRONG"
    }
  }
}

module "policies" {
  source      = "../modules/policies"
  bucket_arns = [for region in [local.primary, local.standby] : module.bucket[region].arn]
  key         = var.key
  table = {
    arns           = [for region in keys(local.peer) : replace(aws_dynamodb_table.locks.arn, ":${local.primary}:", ":${region}:")]
    lock_id_prefix = local.lock_id_prefix
  }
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
    bucket           = module.bucket[local.primary].name
    region           = local.primary
    key              = var.key
    replica_buckets  = [{ bucket = module.bucket[local.standby].name, region = local.standby }]
    replication_mode = "s3"
    dynamodb_table   = aws_dynamodb_table.locks.name
    lock_id_prefix   = local.lock_id_prefix
    lock_ttl         = "60s"
    state_tags       = { terraform = "state" }
  }
}
