package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// testDynamoDB runs the item probes on a new table.
func testDynamoDB(t *testing.T, s store) {
	client := dynamodb.NewFromConfig(s.config(t))
	_, err := client.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName:            new("locks"),
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("LockID"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("LockID"), AttributeType: types.ScalarAttributeTypeS}},
	})
	require(t, err)
	checkDepartures(t, s, itemProbes)
	run(t, s, "table", itemProbes, func(t *testing.T, id string) item { return item{t, client, s.racers, "locks", id} })
}

// item is a LockID that no other probe touches.
type item struct {
	t         *testing.T
	client    *dynamodb.Client
	racers    int
	table, id string
}

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// placeholders defines those that the condition uses: #info is Info, and :x is the string "x".
func placeholders(condition string) (names map[string]string, values attributes) {
	if strings.Contains(condition, "#info") {
		names = map[string]string{"#info": "Info"}
	}
	for _, value := range []string{"old", "other", "S"} {
		if strings.Contains(condition, ":"+value) {
			if values == nil {
				values = attributes{}
			}
			values[":"+value] = text(value)
		}
	}
	return names, values
}

func (i item) input(info, condition string) *dynamodb.PutItemInput {
	in := &dynamodb.PutItemInput{TableName: &i.table, Item: attributes{"LockID": text(i.id), "Info": text(info)}}
	if condition != "" {
		in.ConditionExpression = &condition
		in.ExpressionAttributeNames, in.ExpressionAttributeValues = placeholders(condition)
	}
	return in
}

func (i item) put(in *dynamodb.PutItemInput) error {
	_, err := i.client.PutItem(i.t.Context(), in)
	return err
}

// seeded stores the item with Info "old", and a Digest.
func (i item) seeded() item {
	in := i.input("old", "")
	in.Item["Digest"] = text("d")
	require(i.t, i.put(in))
	return i
}

func (i item) get(projection *string) (attributes, error) {
	out, err := i.client.GetItem(i.t.Context(), &dynamodb.GetItemInput{
		TableName: &i.table, Key: attributes{"LockID": text(i.id)}, ConsistentRead: new(true), ProjectionExpression: projection,
	})
	if err != nil {
		return nil, err
	}
	return out.Item, nil
}

func (i item) names(projection *string) string {
	got, err := i.get(projection)
	require(i.t, err)
	return fmt.Sprint(slices.Sorted(maps.Keys(got)))
}

func info(a attributes) string {
	if s, ok := a["Info"].(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return "absent"
}

func (i item) stored() string {
	got, err := i.get(nil)
	if err != nil {
		return outcome(err)
	}
	return info(got)
}

func (i item) tryPut(condition string) string {
	return report(outcome(i.put(i.input("new", condition))), i.stored())
}

func (i item) tryDelete(condition string) string {
	in := &dynamodb.DeleteItemInput{TableName: &i.table, Key: attributes{"LockID": text(i.id)}, ConditionExpression: &condition}
	in.ExpressionAttributeNames, in.ExpressionAttributeValues = placeholders(condition)
	_, err := i.client.DeleteItem(i.t.Context(), in)
	return report(outcome(err), i.stored())
}

const (
	accepted      = "ok, new"
	refused       = "400 ConditionalCheckFailedException, old"
	refusedAbsent = "400 ConditionalCheckFailedException, absent"
)

func putOverOld(condition string) func(item) string {
	return func(i item) string { return i.seeded().tryPut(condition) }
}

var itemProbes = []probe[item]{
	{"create absent", accepted, func(i item) string { return i.tryPut("attribute_not_exists(LockID)") }},
	{"create live", refused, putOverOld("attribute_not_exists(LockID)")},
	{"swap match", accepted, putOverOld("#info = :old")},
	{"swap mismatch", refused, putOverOld("Info = :other")},
	{"swap absent", refusedAbsent, func(i item) string { return i.tryPut("Info = :old") }},
	{"missing attribute is unequal", accepted, putOverOld("Nonce <> :old")},
	{"attribute type", accepted, putOverOld("attribute_type(Digest, :S) AND NOT attribute_type(Nonce, :S)")},
	{"AND binds before OR", accepted, putOverOld("Info = :old OR Info = :other AND attribute_exists(Nonce)")},
	{"parentheses", refused, putOverOld("(Info = :old OR Info = :other) AND attribute_exists(Nonce)")},
	{"reserved word", "400 ValidationException, old", putOverOld("attribute_not_exists(Owner)")},
	{"unused placeholder", "400 ValidationException", func(i item) string {
		in := i.seeded().input("new", "Info = :old")
		in.ExpressionAttributeValues[":unused"] = text("x")
		return outcome(i.put(in))
	}},
	{"delete match", "ok, absent", func(i item) string { return i.seeded().tryDelete("Info = :old") }},
	{"delete mismatch", refused, func(i item) string { return i.seeded().tryDelete("Info = :other") }},
	{"delete absent", refusedAbsent, func(i item) string { return i.tryDelete("Info = :old") }},
	{"put replaces the whole item", "[Info LockID]", func(i item) string {
		require(i.t, i.put(i.seeded().input("new", "")))
		return i.names(nil)
	}},
	{"projection", "[Digest LockID]", func(i item) string { return i.seeded().names(new("LockID, Digest")) }},
	{"refusal carries the item", "old", func(i item) string {
		in := i.seeded().input("new", "attribute_not_exists(LockID)")
		in.ReturnValuesOnConditionCheckFailure = types.ReturnValuesOnConditionCheckFailureAllOld
		err := i.put(in)
		if failure, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
			return info(failure.Item)
		}
		return outcome(err)
	}},
	{"missing table", "400 ResourceNotFoundException", func(i item) string {
		i.table = "missing"
		return i.stored()
	}},
	{"race to create", oneWinner, func(i item) string {
		return raceToPutItem(i, "attribute_not_exists(LockID)", func(i item) item { return i })
	}},
	{"race to swap", oneWinner, func(i item) string { return raceToPutItem(i, "Info = :old", item.seeded) }},
}

func raceToPutItem(base item, condition string, prepare func(item) item) string {
	return race(base.racers, func(round string) (func(string) (string, error), func() string) {
		i := base
		i.id += round
		i = prepare(i)
		return func(racer string) (string, error) { return racer, i.put(i.input(racer, condition)) }, i.stored
	})
}
