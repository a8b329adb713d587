// Package scenarios runs the scripts in testdata through bin/terraform.
// To add a scenario, add a file: see testing/scenarios/README.md.
package scenarios

import (
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/script"
)

func TestScenarios(t *testing.T) { script.Run(t, "testdata") }
