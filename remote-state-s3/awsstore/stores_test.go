package awsstore

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/google/go-cmp/cmp"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	minidyn "github.com/truora/minidyn/server"

	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
	"github.com/hashicorp/terraform/s3ha/testing/region"
)

// The same contract is checked on the embedded region and on stores that others
// wrote, so that a misreading of AWS shared by this package and the region shows.

func TestBucketOnRegion(t *testing.T) {
	bucketContract(t, newRig(t, region.BucketOptions{Versioned: true}).bucket(BucketOptions{}))
}

func TestBucketOnGofakes3(t *testing.T) {
	t.Parallel()
	bucketContract(t, createBucket(t, serve(t, gofakes3.New(s3mem.New(s3mem.WithTimeSource(new(tickingClock)))).Server())))
}

// tickingClock dates each write after the last. gofakes3 lists oldest first,
// and behind a delete marker only the dates show that.
type tickingClock struct{ ticks atomic.Int64 }

func (c *tickingClock) Now() time.Time                  { return time.Unix(1e9+c.ticks.Add(1), 0).UTC() }
func (c *tickingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func TestTableOnRegion(t *testing.T) {
	tableContract(t, dynamodb.NewFromConfig(newRig(t, region.BucketOptions{}).config))
}

func TestTableOnMinidyn(t *testing.T) {
	t.Parallel()
	tableContract(t, createTable(t, serve(t, minidyn.NewServer())))
}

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

func bucketContract(t *testing.T, b storage.Bucket) {
	t.Run("conditions", func(t *testing.T) {
		wantError(t, tryGet(t, b), storage.ErrNotFound, stateKey, bucketName)
		wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("0"), IfMatch: `"abc"`}), storage.ErrConflict)
		first := mustPut(t, b, stateKey, storage.Put{Body: bodyOf("1"), IfAbsent: true})
		wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("2"), IfAbsent: true}), storage.ErrConflict, "PreconditionFailed")
		second := mustPut(t, b, stateKey, storage.Put{Body: bodyOf("3"), IfMatch: first, Metadata: map[string]string{"writer": "me"}})
		wantError(t, tryPut(t, b, storage.Put{Body: bodyOf("4"), IfMatch: first}), storage.ErrConflict, "PreconditionFailed")

		if got := mustGet(t, b, stateKey, storage.GetOptions{}); string(got.Body) != "3" || got.ETag != second || got.Metadata["writer"] != "me" {
			t.Errorf("got %+v, want body 3 with ETag %s and its metadata", got, second)
		}
		check(t, b.Delete(t.Context(), stateKey, second))
		check(t, b.Delete(t.Context(), "never written", ""))
	})

	t.Run("first bytes", func(t *testing.T) {
		for body, want := range map[string]string{"": "", "ab": "ab", "abcdefgh": "abcd"} {
			etag := mustPut(t, b, "ranged", storage.Put{Body: bodyOf(body)})
			if got := mustGet(t, b, "ranged", storage.GetOptions{FirstBytes: 4, Limit: 4}); string(got.Body) != want || got.ETag != etag {
				t.Errorf("got %q with ETag %s, want %q with %s", got.Body, got.ETag, want, etag)
			}
		}
	})

	t.Run("awkward keys", func(t *testing.T) {
		const prefix = "env: +%/"
		var want []storage.Entry
		for _, name := range []string{"100%", "a b", "a%20b", "a&b<c>?d#e", "a+b", "größe/状態"} {
			key := prefix + name
			mustPut(t, b, key, storage.Put{Body: bodyOf(key)})
			want = append(want, storage.Entry{Key: key, Size: int64(len(key))})
		}
		for _, e := range want {
			if got := mustGet(t, b, e.Key, storage.GetOptions{}); string(got.Body) != e.Key {
				t.Errorf("%q holds %q", e.Key, got.Body)
			}
			if versions, err := b.Versions(t.Context(), e.Key); err != nil || len(versions) != 1 {
				t.Errorf("%q has versions %v, %v; want one", e.Key, versions, err)
			}
		}
		got, err := b.List(t.Context(), prefix)
		check(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("versions", func(t *testing.T) {
		mustPut(t, b, "history.tflock", storage.Put{Body: bodyOf("lock")})
		for _, body := range []string{"a", "b", "c"} {
			mustPut(t, b, "history", storage.Put{Body: bodyOf(body)})
		}
		read := func() (bodies []string) {
			versions, err := b.Versions(t.Context(), "history")
			check(t, err)
			for i, v := range versions {
				if v.Latest != (i == 0) {
					t.Errorf("version %d: Latest is %t", i, v.Latest)
				}
				if v.DeleteMarker {
					bodies = append(bodies, "deleted")
				} else {
					bodies = append(bodies, string(mustGet(t, b, "history", storage.GetOptions{VersionID: v.ID}).Body))
				}
			}
			return bodies
		}
		if got, want := read(), []string{"c", "b", "a"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		check(t, b.Delete(t.Context(), "history", ""))
		if got, want := read(), []string{"deleted", "c", "b", "a"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func tableContract(t *testing.T, client *dynamodb.Client) {
	const id = "state/a b+ü"
	table := NewTable(client, tableName, Limits{})
	// Not a number: minidyn, unlike DynamoDB, refuses to compare one with a string.
	boolean := &dynamotypes.AttributeValueMemberBOOL{Value: true}

	for _, tc := range []struct {
		name   string
		stored attributeMap // nil for no item
		expect storage.Item
		holds  bool
	}{
		{"no condition", attributeMap{"Digest": stringValue("x")}, nil, true},
		{"no item, none expected", nil, storage.Item{storage.KeyAttribute: ""}, true},
		{"an item, none expected", attributeMap{}, storage.Item{storage.KeyAttribute: ""}, false},
		{"an item, one expected", attributeMap{}, storage.Item{storage.KeyAttribute: id}, true},
		{"no item, a value expected", nil, storage.Item{"Digest": "x"}, false},
		{"no item, a blank expected", nil, storage.Item{"Digest": ""}, true},
		{"same value", attributeMap{"Digest": stringValue("x")}, storage.Item{"Digest": "x"}, true},
		{"other value", attributeMap{"Digest": stringValue("y")}, storage.Item{"Digest": "x"}, false},
		{"missing is blank", attributeMap{"Info": stringValue("i")}, storage.Item{"Digest": ""}, true},
		{"empty is blank", attributeMap{"Digest": stringValue("")}, storage.Item{"Digest": ""}, true},
		{"another type is blank", attributeMap{"Digest": boolean}, storage.Item{"Digest": ""}, true},
		{"a value is not blank", attributeMap{"Digest": stringValue("x")}, storage.Item{"Digest": ""}, false},
		{"all of several", attributeMap{"Name": stringValue("n")}, storage.Item{"Digest": "", "Name": "n", "Size": ""}, true},
		{"all but the first", attributeMap{"Digest": stringValue("y")}, storage.Item{"Digest": "x", "Size": ""}, false},
		{"all but the last", attributeMap{"Name": stringValue("m")}, storage.Item{"Digest": "", "Name": "n"}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var before storage.Item
			if tc.stored != nil {
				before = storage.Item{}
				for name, value := range tc.stored {
					if s, ok := value.(*dynamotypes.AttributeValueMemberS); ok {
						before[name] = s.Value
					}
				}
				tc.stored[storage.KeyAttribute] = stringValue(id)
			}
			try := func(write func() error, want storage.Item) {
				check(t, table.Delete(t.Context(), id, nil))
				if tc.stored != nil {
					_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: aws.String(tableName), Item: tc.stored})
					check(t, err)
				}
				if err := write(); tc.holds {
					check(t, err)
				} else {
					wantError(t, err, storage.ErrConflict, "ConditionalCheckFailedException", tableName, id)
					want = before
				}
				got, err := table.Get(t.Context(), id)
				check(t, err)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Error(diff)
				}
			}
			item := storage.Item{"Info": `{"ID":"<1>"}`}
			try(func() error { return table.Put(t.Context(), id, item, tc.expect) }, item)
			try(func() error { return table.Delete(t.Context(), id, tc.expect) }, nil)
		})
	}
}
