package rig

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hashicorp/terraform/s3ha/testing/internal/servers"
)

// Site is a bucket and the server that holds it, embedded or not.
type Site struct {
	Bucket string
	Region string
	// URL is the endpoint of every service.
	URL string
	// S3Only marks a server without DynamoDB and STS, such as SeaweedFS.
	S3Only bool
}

var (
	dummyCredentials = credentials.NewStaticCredentialsProvider(servers.AccessKey, servers.SecretKey, "")
	// direct ignores any proxy in the environment.
	direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
)

func (s Site) s3() *s3.Client {
	return s3.New(s3.Options{
		Region: s.Region, BaseEndpoint: &s.URL, UsePathStyle: true, Credentials: dummyCredentials, HTTPClient: direct,
	})
}

// CreateBucket creates the site's bucket on its server.
func (s Site) CreateBucket(ctx context.Context) error {
	_, err := s.s3().CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &s.Bucket})
	return err
}

// CreateTable creates the lock table on the site's server.
func (s Site) CreateTable(ctx context.Context) error {
	client := dynamodb.New(dynamodb.Options{
		Region: s.Region, BaseEndpoint: &s.URL, Credentials: dummyCredentials, HTTPClient: direct,
	})
	_, err := client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:            new(Table),
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("LockID"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("LockID"), AttributeType: types.ScalarAttributeTypeS}},
	})
	return err
}

// FetchState gets a state from the site's server.
func (s Site) FetchState(ctx context.Context, key string) (*State, error) {
	out, err := s.s3().GetObject(ctx, &s3.GetObjectInput{Bucket: &s.Bucket, Key: &key})
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(out.Body)
	if err := errors.Join(err, out.Body.Close()); err != nil {
		return nil, err
	}
	return ParseState(data)
}
