variable "network_cidr" {
  type = string
}

resource "terraform_data" "app" {
  input = cidrsubnet(var.network_cidr, 8, 1)
}

output "subnet" {
  value = terraform_data.app.output
}
