// Command terraform-provider-ledger is the plugin that Terraform starts for the ledger provider.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/hashicorp/terraform/s3ha/testing/ledger"
	"github.com/hashicorp/terraform/s3ha/testing/ledger/provider"
)

func main() {
	opts := providerserver.ServeOpts{Address: ledger.ProviderSource}
	if err := providerserver.Serve(context.Background(), provider.New, opts); err != nil {
		log.Fatal(err)
	}
}
