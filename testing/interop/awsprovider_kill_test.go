//go:build interop && awsprovider

package interop

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform/s3ha/testing/internal/rig"
)

// fourteenResources has four VPCs that finish, then nine creates whose replies are withheld,
// and a subnet that waits for one of those. The provider sets enable_dns_hostnames and
// map_public_ip_on_launch by further requests, so what a kill leaves differs from its plan.
const fourteenResources = `
provider "aws" {
  region = "us-east-1"
  default_tags {
    tags = { Stack = "app" }
  }
}

resource "aws_vpc" "quick" {
  count      = 4
  cidr_block = "10.${count.index}.0.0/16"
}

resource "aws_vpc" "slow" {
  count                = 2
  cidr_block           = "172.${16 + count.index}.0.0/16"
  enable_dns_hostnames = count.index == 1
  tags                 = { Name = "slow-${count.index}" }
  depends_on           = [aws_vpc.quick]
}

resource "aws_subnet" "slow" {
  count                   = 3
  vpc_id                  = aws_vpc.quick[0].id
  cidr_block              = "10.0.${count.index}.0/24"
  map_public_ip_on_launch = count.index == 1
  depends_on              = [aws_vpc.quick]
}

resource "aws_iam_role" "slow" {
  count = 3
  name  = "slow-role-${count.index}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
  depends_on = [aws_vpc.quick]
}

resource "aws_s3_bucket" "slow" {
  bucket        = "slow-bucket"
  force_destroy = true
  depends_on    = [aws_vpc.quick]
}

resource "aws_subnet" "later" {
  vpc_id     = aws_vpc.slow[0].id
  cidr_block = "172.16.0.0/24"
}
`

// The names by which the front knows the resources of fourteenResources, by address.
var (
	quickNames = map[string]string{
		"aws_vpc.quick[0]": "10.0.0.0/16", "aws_vpc.quick[1]": "10.1.0.0/16", "aws_vpc.quick[2]": "10.2.0.0/16", "aws_vpc.quick[3]": "10.3.0.0/16",
	}
	slowNames = map[string]string{
		"aws_vpc.slow[0]": "172.16.0.0/16", "aws_vpc.slow[1]": "172.17.0.0/16",
		"aws_subnet.slow[0]": "10.0.0.0/24", "aws_subnet.slow[1]": "10.0.1.0/24", "aws_subnet.slow[2]": "10.0.2.0/24",
		"aws_iam_role.slow[0]": "slow-role-0", "aws_iam_role.slow[1]": "slow-role-1", "aws_iam_role.slow[2]": "slow-role-2",
		"aws_s3_bucket.slow": "slow-bucket",
	}
	laterNames = map[string]string{"aws_subnet.later": "172.16.0.0/24"}
)

func isSlow(name string) bool { return slices.Contains(slices.Collect(maps.Values(slowNames)), name) }

// wantHeld checks that the state, as commands see it, holds exactly the one object that was made for each address.
func (w *world) wantHeld(d *rig.Dir, f *front, groups ...map[string]string) {
	w.t.Helper()
	state, err := rig.ParseState([]byte(w.do(d, "state", "pull").Stdout))
	w.check(err)
	made, _ := f.creates()
	got, want := map[string]string{}, map[string]string{}
	for _, instance := range state.Instances {
		got[instance.String()] = instance.ID
	}
	for _, names := range groups {
		for address, name := range names {
			want[address] = strings.Join(made[name], " and ")
		}
	}
	if !maps.Equal(got, want) {
		w.t.Fatalf("the state holds\n%v\nand the objects that were made are\n%v", got, want)
	}
}

// offeredImport matches an import block, whose ID or identity is on a line of its own or in one pair of braces.
var offeredImport = regexp.MustCompile(`import \{\s+to\s+= (\S+)\s+(?:id\s+= "[^"]*"|identity\s+= \{[^}]*\})\s+\}`)

// wantOffers checks that output has a filled-in import block for each slow create, and returns the blocks.
func (w *world) wantOffers(output string, f *front) string {
	w.t.Helper()
	made, _ := f.creates()
	blocks := map[string]string{}
	for _, match := range offeredImport.FindAllStringSubmatch(output, -1) {
		blocks[match[1]] = match[0]
	}
	for address, name := range slowNames {
		if !strings.Contains(blocks[address], fmt.Sprintf("%q", made[name][0])) {
			w.t.Errorf("no import block gives %s for %s", made[name][0], address)
		}
	}
	if w.t.Failed() || len(blocks) != len(slowNames) {
		w.t.Fatalf("want %d blocks, got:\n%s", len(slowNames), output)
	}
	return strings.Join(slices.Collect(maps.Values(blocks)), "\n")
}

// wantRecovered checks that every object is in the state, that none was asked for twice, and that nothing is left in doubt.
func (w *world) wantRecovered(d *rig.Dir, f *front) {
	w.t.Helper()
	w.wantHeld(d, f, quickNames, slowNames, laterNames)
	if _, repeats := f.creates(); repeats != 0 {
		w.t.Errorf("%d creates were repeated", repeats)
	}
	w.wantExit(d, 0, "state status")
}

func TestAWSProviderP2OneUnattendedRetryAdoptsWhatAKillLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.newFront()
	// The twin has all the planned values. The front has not seen it made, so wantRecovered refuses it.
	w.foreignVPC(f, slowNames["aws_vpc.slow[0]"], map[string]string{"Name": "slow-0", "Stack": "app"})
	backend := w.Backend(rig.FileLock)
	backend.Args["on_interrupted_create"], backend.Args["lock_ttl"] = `"adopt"`, `"10s"`
	d := w.awsStack(s3ha, backend, fourteenResources, f)
	w.applyUntilWithheld(d, f, len(slowNames)).Kill()

	w.wantExit(d, 0, "apply -auto-approve", "9 imported, 1 added", "0 destroyed")
	w.wantRecovered(d, f)
	if clean := w.wantExit(d, 0, "plan -detailed-exitcode"); strings.Contains(clean.Stdout+clean.Stderr, "interrupted") {
		t.Errorf("the warning remains:\n%+v", clean)
	}
}

func TestAWSProviderP1P2AKillLeavesEachObjectStoredOrNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.newFront()
	d := w.awsStack(s3ha, w.Backend(rig.FileLock), fourteenResources, f)
	w.applyUntilWithheld(d, f, len(slowNames)).Kill()
	w.do(d, "force-unlock", "-force", w.wantRefused(d))

	w.wantHeld(d, f, quickNames)
	plan := w.wantExit(d, 0, "plan", "An earlier run was interrupted", "10 to add")
	w.wantOffers(plan.Stdout+plan.Stderr, f)
}

// This gives the figures to compare with, and shows that the front sees a duplicate.
func TestAWSProviderStockRepeatsWhatAKillLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.newFront()
	d := w.awsStack(stock, w.Backend(rig.FileLock), fourteenResources, f)
	w.applyUntilWithheld(d, f, len(slowNames)).Kill()
	w.do(d, "force-unlock", "-force", w.wantRefused(d))

	retry := w.wantExit(d, 1, "apply -auto-approve", "EntityAlreadyExists")
	made, _ := f.creates()
	duplicates := 0
	for _, ids := range made {
		duplicates += len(slices.Compact(ids)) - 1
	}
	t.Logf("the retry made %d duplicates and met %d errors", duplicates, strings.Count(retry.Stderr, "Error: "))
	if duplicates < 2 {
		t.Errorf("want a duplicate of each slow VPC at least, got %v", made)
	}
}

// The steps after the cancel are those of "After a kill or a cancel" in docs/kills.md.
func TestAWSProviderP2CancelAndRecoverByTheManual(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	f := w.newFront()
	d := w.awsStack(s3ha, w.Backend(rig.FileLock), fourteenResources, f)
	apply := w.applyUntilWithheld(d, f, len(slowNames))
	w.check(apply.Signal(os.Interrupt))
	cancelled, err := apply.Wait(w.ctx)
	w.check(err)
	if cancelled.ExitCode != 1 || strings.Count(cancelled.Stderr, "Error: creating") != len(slowNames) {
		t.Fatalf("want the provider's own error for each withheld create:\n%+v", cancelled)
	}

	plan := w.wantExit(d, 0, "plan", "An earlier run was interrupted", "10 to add")
	w.check(d.Write("imports.tf", w.wantOffers(plan.Stdout+plan.Stderr, f)))
	w.wantExit(d, 0, "apply -auto-approve", "9 imported, 1 added", "0 destroyed")
	w.wantRecovered(d, f)
}
