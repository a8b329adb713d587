package awsstore

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	minidyn "github.com/truora/minidyn/server"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/internal/storagetest"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// The contract is checked on the embedded region and on stores that others
// wrote, so that a misreading of AWS shared by this package and the region shows.

func TestBucketOnRegion(t *testing.T) {
	for name, options := range map[string]region.BucketOptions{"versioned": {Versioned: true}, "unversioned": {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storagetest.TestBucket(t, func(t *testing.T, test func(*testing.T, storagetest.Bucket)) {
				test(t, newRig(t, options).bucketFixture(t, options.Versioned))
			})
		})
	}
}

func (r *rig) bucketFixture(t *testing.T, versioned bool) storagetest.Bucket {
	faults := r.faults(t, "PutObject|DeleteObject")
	faults[storagetest.RefuseConditions] = func() { check(t, r.stored.SetQuirks(region.RejectConditions)) }
	faults[storagetest.IgnoreConditions] = func() { check(t, r.stored.SetQuirks(region.IgnoreConditions)) }
	faults[storagetest.OmitETags] = func() { r.inject("", 0, region.Action{OmitHeader: "Etag"}) }
	faults[storagetest.RefuseExtras] = func() {
		r.refuse(func(req region.Request) bool {
			return req.Header.Get("X-Amz-Meta-Writer") != "" || strings.Contains(req.Header.Get("X-Amz-Tagging"), storage.CheckpointTag)
		})
	}
	var ahead time.Duration
	fixture := storagetest.Bucket{
		Bucket:    r.bucket(BucketOptions{}),
		Named:     bucketName,
		Versioned: versioned,
		Faults:    faults,
		Advance: func(d time.Duration) {
			ahead += d
			r.region.SetClockOffset(ahead)
		},
		Tags: func(key string) map[string]string {
			stored, _ := r.stored.Get(key)
			return stored.Tags
		},
	}
	if versioned {
		fixture.Replicate = func(key, body string) {
			source := r.region.CreateBucket("source", region.BucketOptions{Versioned: true})
			_, err := source.ReplicateTo(r.stored, region.ReplicationOptions{})
			check(t, err)
			source.Put(key, []byte(body), nil)
			check(t, r.cloud.Wait(bounded(t), func() bool {
				_, arrived := r.stored.Get(key)
				return arrived
			}))
		}
	}
	return fixture
}

// faults are those that a bucket and a table share. writes names their operations that write.
func (r *rig) faults(t *testing.T, writes string) storagetest.Faults {
	return storagetest.Faults{
		storagetest.SendTwice:   func() { r.inject(writes, 1, region.Action{FailReply: region.InternalError}) },
		storagetest.LoseReplies: func() { r.inject(writes, attempts, region.Action{FailReply: region.InternalError}) },
		storagetest.Outage:      func() { check(t, r.region.SetOutage(region.Unavailable)) },
		storagetest.Deny:        func() { r.inject("", 0, region.Action{Fail: region.AccessDenied}) },
		storagetest.Hang:        func() { r.inject("", 0, region.Action{Hang: true}) },
	}
}

// refuse answers the requests that match with 501.
func (r *rig) refuse(match func(region.Request) bool) {
	notImplemented := region.Error{Status: http.StatusNotImplemented, Code: "NotImplemented"}
	r.cloud.Inject(region.Rule{Match: region.Match{Func: match}, Action: region.Action{Fail: notImplemented}})
}

func TestTableOnRegion(t *testing.T) {
	t.Parallel()
	storagetest.TestTable(t, func(t *testing.T, test func(*testing.T, storagetest.Table)) {
		r := newRig(t, region.BucketOptions{})
		fixture := tableFixture(t, dynamodb.NewFromConfig(r.config))
		fixture.Faults = r.faults(t, "PutItem|DeleteItem")
		fixture.Faults[storagetest.RefuseConditions] = func() {
			r.refuse(func(req region.Request) bool { return strings.Contains(string(req.Body), "ConditionExpression") })
		}
		fixture.Faults[storagetest.NoTable] = func() {
			r.inject("", 0, region.Action{Fail: region.Error{Status: http.StatusBadRequest, Code: "ResourceNotFoundException"}})
		}
		test(t, fixture)
	})
}

func TestTableOnMinidyn(t *testing.T) {
	t.Parallel()
	storagetest.TestTable(t, func(t *testing.T, test func(*testing.T, storagetest.Table)) {
		test(t, tableFixture(t, createTable(t, serve(t, minidyn.NewServer()))))
	})
}

func tableFixture(t *testing.T, client *dynamodb.Client) storagetest.Table {
	return storagetest.Table{
		Table: NewTable(client, tableName, Limits{}),
		Named: tableName,
		PutNonString: func(id, attribute string) {
			item := attributes(id, nil)
			// Not a number: minidyn, unlike DynamoDB, refuses to compare one with a string.
			item[attribute] = &dynamotypes.AttributeValueMemberBOOL{Value: true}
			_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: aws.String(tableName), Item: item})
			check(t, err)
		},
	}
}

func TestBucketOnGofakes3(t *testing.T) {
	t.Parallel()
	storagetest.TestBucket(t, func(t *testing.T, test func(*testing.T, storagetest.Bucket)) {
		switch path.Base(t.Name()) {
		case "deleted_object":
			t.Skip("gofakes3 does not say that a missing key has a delete marker")
		case "conditional_delete":
			t.Skip("gofakes3 ignores the condition of a delete")
		}
		server := gofakes3.New(s3mem.New(s3mem.WithTimeSource(new(tickingClock)))).Server()
		test(t, storagetest.Bucket{Bucket: createBucket(t, serve(t, server)), Named: bucketName, Versioned: true})
	})
}

// tickingClock dates each write after the last. gofakes3 lists oldest first,
// and behind a delete marker only the dates show that.
type tickingClock struct{ ticks atomic.Int64 }

func (c *tickingClock) Now() time.Time                  { return time.Unix(1e9+c.ticks.Add(1), 0).UTC() }
func (c *tickingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func createBucket(t *testing.T, config aws.Config) storage.Bucket {
	client := s3At(config)
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: aws.String(bucketName)})
	check(t, err)
	_, err = client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket:                  aws.String(bucketName),
		VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	check(t, err)
	return bucketAt(config, BucketOptions{})
}

func createTable(t *testing.T, config aws.Config) *dynamodb.Client {
	client, key := dynamodb.NewFromConfig(config), aws.String(storage.KeyAttribute)
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName:            aws.String(tableName),
		BillingMode:          dynamotypes.BillingModePayPerRequest,
		KeySchema:            []dynamotypes.KeySchemaElement{{AttributeName: key, KeyType: dynamotypes.KeyTypeHash}},
		AttributeDefinitions: []dynamotypes.AttributeDefinition{{AttributeName: key, AttributeType: dynamotypes.ScalarAttributeTypeS}},
	})
	check(t, err)
	return client
}
