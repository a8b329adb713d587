package rig

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Lock is a way to lock a state.
type Lock string

// The lock types.
const (
	NoLock    Lock = "none"
	FileLock  Lock = "file"
	TableLock Lock = "table"
	BothLocks Lock = "both"
)

// Locks lists every lock type.
var Locks = []Lock{NoLock, FileLock, TableLock, BothLocks}

// UsesFile reports whether the lock type sets use_lockfile.
func (l Lock) UsesFile() bool { return l == FileLock || l == BothLocks }

// UsesTable reports whether the lock type sets dynamodb_table.
func (l Lock) UsesTable() bool { return l == TableLock || l == BothLocks }

// Backend describes a backend "s3" block.
type Backend struct {
	Site
	Key      string
	Lock     Lock
	Replicas []Site
	// Args are further arguments, as HCL expressions: {"lock_ttl": `"3s"`}. They
	// win over those made from the other fields, and an empty one is left out.
	Args map[string]string
}

// Block returns a terraform block that holds the backend.
func (b Backend) Block() string {
	return "terraform {\n  backend \"s3\" {\n" + b.arguments() + "  }\n}\n"
}

// RemoteState returns a terraform_remote_state block that reads a workspace of the backend.
func (b Backend) RemoteState(name, workspace string) string {
	return fmt.Sprintf("data \"terraform_remote_state\" %q {\n  backend   = \"s3\"\n  workspace = %q\n  config = {\n%s  }\n}\n",
		name, workspace, b.arguments())
}

func (b Backend) arguments() string {
	args := map[string]string{
		"bucket":         strconv.Quote(b.Bucket),
		"key":            strconv.Quote(b.Key),
		"region":         strconv.Quote(b.Region),
		"endpoints":      b.endpoints(),
		"use_path_style": "true",
	}
	if b.S3Only {
		args["skip_credentials_validation"] = "true"
		args["skip_requesting_account_id"] = "true"
	}
	if b.Lock.UsesFile() {
		args["use_lockfile"] = "true"
	}
	if b.Lock.UsesTable() {
		args["dynamodb_table"] = strconv.Quote(Table)
	}
	if len(b.Replicas) > 0 {
		list := "[\n"
		for _, r := range b.Replicas {
			list += fmt.Sprintf("      { bucket = %q, region = %q, endpoints = %s },\n", r.Bucket, r.Region, r.endpoints())
		}
		args["replica_buckets"] = list + "    ]"
	}
	maps.Copy(args, b.Args)

	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if args[name] != "" {
			fmt.Fprintf(&text, "    %s = %s\n", name, args[name])
		}
	}
	return text.String()
}

func (s Site) endpoints() string {
	return fmt.Sprintf("{ s3 = %[1]q, dynamodb = %[1]q, sts = %[1]q }", s.URL)
}
