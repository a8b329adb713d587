package connect

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hashicorp/terraform/s3ha/internal/trace"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

// logRequests writes one line to TF_LOG for each attempt at a request. The line
// has no body, no query and no error message of the service's, since each of
// those can hold state or credentials. The time of a download ends at its headers.
func logRequests(stack *middleware.Stack) error {
	var call string // the SDK builds a new stack for each call

	name := middleware.InitializeMiddlewareFunc("NameCall", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		call = strings.TrimSpace(fmt.Sprintf("%s %s %s", awsmiddleware.GetServiceID(ctx), stack.ID(), subject(in.Parameters)))
		return next.HandleInitialize(ctx, in)
	})

	write := middleware.DeserializeMiddlewareFunc("LogAttempt", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		start := time.Now()
		out, metadata, err := next.HandleDeserialize(ctx, in)
		took := time.Since(start).Round(time.Millisecond)
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			reply, _ := out.RawResponse.(*smithyhttp.Response)
			trace.Printf("%s at %q: %s, took %s", call, request.URL.Host, outcome(reply, err), took)
		}
		return out, metadata, err
	})

	return errors.Join(stack.Initialize.Add(name, middleware.After), stack.Deserialize.Add(write, middleware.Before))
}

// subject names the object or item that an operation's input is about, if any.
func subject(input any) string {
	switch in := input.(type) {
	case *s3.GetObjectInput:
		return objectName(in.Bucket, in.Key)
	case *s3.PutObjectInput:
		return objectName(in.Bucket, in.Key)
	case *s3.DeleteObjectInput:
		return objectName(in.Bucket, in.Key)
	case *s3.CreateMultipartUploadInput:
		return objectName(in.Bucket, in.Key)
	case *s3.UploadPartInput:
		return objectName(in.Bucket, in.Key)
	case *s3.CompleteMultipartUploadInput:
		return objectName(in.Bucket, in.Key)
	case *s3.AbortMultipartUploadInput:
		return objectName(in.Bucket, in.Key)
	case *s3.ListObjectsV2Input:
		return listingName(in.Bucket, in.Prefix)
	case *s3.ListObjectVersionsInput:
		return listingName(in.Bucket, in.Prefix)
	case *dynamodb.GetItemInput:
		return itemName(in.TableName, in.Key)
	case *dynamodb.PutItemInput:
		return itemName(in.TableName, in.Item)
	case *dynamodb.DeleteItemInput:
		return itemName(in.TableName, in.Key)
	}
	return ""
}

func objectName(bucket, key *string) string {
	return fmt.Sprintf("bucket %q key %q", aws.ToString(bucket), aws.ToString(key))
}

func listingName(bucket, prefix *string) string {
	return fmt.Sprintf("bucket %q prefix %q", aws.ToString(bucket), aws.ToString(prefix))
}

func itemName(table *string, attributes map[string]dynamotypes.AttributeValue) string {
	var id string
	if key, ok := attributes[storage.KeyAttribute].(*dynamotypes.AttributeValueMemberS); ok {
		id = key.Value
	}
	return fmt.Sprintf("table %q item %q", aws.ToString(table), id)
}

// outcome gives the reply's status, error code and request ID, or why there was no reply.
func outcome(reply *smithyhttp.Response, err error) string {
	if reply == nil || reply.Response == nil || reply.StatusCode == 0 {
		return fmt.Sprintf("no reply (%q)", withoutURL(err))
	}
	result := fmt.Sprintf("status %d", reply.StatusCode)
	if code := errorCode(err); code != "" {
		result += fmt.Sprintf(" %q", code)
	} else if err != nil {
		result += " (unreadable reply)"
	}
	if host := reply.Header.Get("X-Amz-Id-2"); host != "" {
		result += fmt.Sprintf(", host ID %q", host)
	}
	for _, header := range []string{"X-Amz-Request-Id", "X-Amzn-Requestid"} {
		if id := reply.Header.Get(header); id != "" {
			return fmt.Sprintf("%s, request ID %q", result, id)
		}
	}
	return result + ", no request ID"
}

// withoutURL returns the cause of a failure to send, without the URL and its query.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
