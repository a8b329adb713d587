locals {
  backend = {
    bucket = "acme-use1"
    region = "us-east-1"
    replica_buckets = [
      { bucket = "acme-usw2", region = "us-west-2" },
      { bucket = "acme-euw1", region = "eu-west-1" },
    ]
  }
}
