package awsstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hashicorp/terraform/s3ha/internal/sendcheck"
	"github.com/hashicorp/terraform/s3ha/remote-state-s3/storage"
)

type table struct {
	client       *dynamodb.Client
	name, region string
	caller       *caller
}

// NewTable returns the named table, reached through client. It uses only
// GetItem, PutItem and DeleteItem, which is all that the stock backend's IAM
// policy allows.
func NewTable(client *dynamodb.Client, name string, l Limits) storage.Table {
	c := client.Options()
	return &table{client: client, name: name, region: c.Region, caller: newCaller(c.HTTPClient, c.Credentials, c.Retryer, l)}
}

func (t *table) Name() string { return t.name }

func (t *table) Get(ctx context.Context, id string) (storage.Item, error) {
	in := dynamodb.GetItemInput{TableName: &t.name, Key: attributes(id, nil), ConsistentRead: aws.Bool(true)}
	var out *dynamodb.GetItemOutput
	err := t.call(ctx, "GetItem", id, func(ctx context.Context, options func(*dynamodb.Options)) (err error) {
		out, err = t.client.GetItem(ctx, &in, options)
		return err
	})
	if err != nil || len(out.Item) == 0 {
		return nil, err
	}
	item := storage.Item{}
	for name, value := range out.Item {
		if s, ok := value.(*types.AttributeValueMemberS); ok && name != storage.KeyAttribute {
			item[name] = s.Value
		}
	}
	return item, nil
}

func (t *table) Put(ctx context.Context, id string, item, expect storage.Item) error {
	in := dynamodb.PutItemInput{TableName: &t.name, Item: attributes(id, item)}
	in.ConditionExpression, in.ExpressionAttributeNames, in.ExpressionAttributeValues = condition(expect)
	return t.call(ctx, "PutItem", id, func(ctx context.Context, options func(*dynamodb.Options)) error {
		_, err := t.client.PutItem(ctx, &in, options)
		return err
	})
}

func (t *table) Delete(ctx context.Context, id string, expect storage.Item) error {
	in := dynamodb.DeleteItemInput{TableName: &t.name, Key: attributes(id, nil)}
	in.ConditionExpression, in.ExpressionAttributeNames, in.ExpressionAttributeValues = condition(expect)
	sent := 0
	err := t.call(ctx, "DeleteItem", id, func(ctx context.Context, options func(*dynamodb.Options)) error {
		sent++
		_, err := t.client.DeleteItem(ctx, &in, options)
		return err
	})
	if len(expect) > 0 && errors.Is(err, storage.ErrUnsupported) {
		return t.readThenDelete(ctx, id, expect)
	}
	if failed, ok := errors.AsType[*storeError](err); ok && sent == 1 && errors.Is(err, storage.ErrConflict) {
		failed.kind = storage.ErrRejected
	}
	return err
}

// readThenDelete is for a store that refuses a conditional delete. It reads the
// item and checks the condition here, as the stock backend does.
func (t *table) readThenDelete(ctx context.Context, id string, expect storage.Item) error {
	item, err := t.Get(ctx, id)
	if err != nil {
		return err
	}
	if item != nil {
		item[storage.KeyAttribute] = id
	}
	for name, want := range expect {
		if item[name] != want {
			return fmt.Errorf("item %q in DynamoDB table %q was not deleted: %w", id, t.name, storage.ErrRejected)
		}
	}
	return t.Delete(ctx, id, nil)
}

func (t *table) call(ctx context.Context, api, id string, send func(context.Context, func(*dynamodb.Options)) error) error {
	err := t.caller.do(ctx, func(ctx context.Context, a attempt) error {
		return send(ctx, func(o *dynamodb.Options) {
			o.HTTPClient, o.Credentials, o.Retryer = a.http, a.credentials, a.retryer
			o.APIOptions = append(o.APIOptions, t.caller.signing, sendcheck.Headers)
		})
	})
	if err != nil {
		return t.explain(ctx, err, api, id)
	}
	return nil
}

type attributeMap = map[string]types.AttributeValue

func attributes(id string, item storage.Item) attributeMap {
	all := make(attributeMap, len(item)+1)
	for name, value := range item {
		all[name] = stringValue(value)
	}
	all[storage.KeyAttribute] = stringValue(id)
	return all
}

func stringValue(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// condition turns expect into a condition expression with its placeholders.
// What is not needed is nil, because DynamoDB refuses an empty one.
func condition(expect storage.Item) (expression *string, names map[string]string, values attributeMap) {
	var terms []string
	names, values = map[string]string{}, attributeMap{}
	for i, attribute := range slices.Sorted(maps.Keys(expect)) {
		name, value := fmt.Sprintf("#n%d", i), fmt.Sprintf(":v%d", i)
		switch want := expect[attribute]; {
		case want != "":
			names[name], values[value] = attribute, stringValue(want)
			terms = append(terms, name+" = "+value)
		case attribute == storage.KeyAttribute:
			terms = append(terms, "attribute_not_exists("+storage.KeyAttribute+")")
		default:
			names[name], values[value], values[":string"] = attribute, stringValue(""), stringValue("S")
			terms = append(terms, fmt.Sprintf("(attribute_not_exists(%[1]s) OR (NOT attribute_type(%[1]s, :string)) OR %[1]s = %[2]s)", name, value))
		}
	}
	if len(names) == 0 {
		names, values = nil, nil
	}
	return optional(strings.Join(terms, " AND ")), names, values
}
