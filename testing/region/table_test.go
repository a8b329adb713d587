package region_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hashicorp/terraform/s3ha/testing/region"
)

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func (w *world) dynamoDB(r *region.Region) *dynamodb.Client {
	return dynamodb.NewFromConfig(w.config(r, "key"))
}

// lock takes the lock in r's table, naming r as the holder, and returns the error code.
func (w *world) lock(r *region.Region) string {
	_, err := w.dynamoDB(r).PutItem(w.ctx, &dynamodb.PutItemInput{
		TableName:           new("t"),
		Item:                attributes{"LockID": text("id"), "Info": text(r.Name())},
		ConditionExpression: new("attribute_not_exists(LockID)"),
	})
	return code(err)
}

// holder returns the holder as r's table reports it, "none", or the error code.
func (w *world) holder(r *region.Region, consistent bool) string {
	out, err := w.dynamoDB(r).GetItem(w.ctx, &dynamodb.GetItemInput{
		TableName: new("t"), Key: attributes{"LockID": text("id")}, ConsistentRead: &consistent,
	})
	if err != nil {
		return code(err)
	}
	if info, ok := out.Item["Info"].(*types.AttributeValueMemberS); ok {
		return info.Value
	}
	return "none"
}

func (w *world) globalTable(mode region.Consistency) *region.Link {
	link, err := w.CreateGlobalTable("t", mode, w.east, w.west, w.europe)
	check(w.t, err)
	return link
}

func TestEventualTableLetsTwoRegionsLock(t *testing.T) {
	w := newWorld(t)
	link := w.globalTable(region.MREC)
	link.Pause()
	equal(t, "first lock", w.lock(w.east), "")
	equal(t, "consistent read elsewhere", w.holder(w.west, true), "none")
	equal(t, "second lock", w.lock(w.west), "")
	link.Resume()
	for _, r := range []*region.Region{w.east, w.west, w.europe} {
		equal(t, "holder in "+r.Name(), w.holder(r, true), "us-west-2")
	}
}

func TestDeletionOutranksAnOlderWrite(t *testing.T) {
	w := newWorld(t)
	link := w.globalTable(region.MREC)
	link.Pause()
	w.east.Table("t").Put("id", nil)
	w.west.Table("t").Delete("id")
	link.Resume()
	equal(t, "keys", len(w.east.Table("t").Keys())+len(w.west.Table("t").Keys()), 0)
}

func TestStrongTableNeedsAQuorum(t *testing.T) {
	w := newWorld(t)
	w.globalTable(region.MRSC)
	w.europe.Isolate(true)
	equal(t, "lock in the isolated region", w.lock(w.europe), "InternalServerError")
	equal(t, "lock in the majority", w.lock(w.east), "")
	equal(t, "second lock", w.lock(w.west), "ConditionalCheckFailedException")
	equal(t, "isolated consistent read", w.holder(w.europe, true), "InternalServerError")
	equal(t, "isolated eventual read", w.holder(w.europe, false), "none")

	check(t, w.east.SetOutage(region.Refuse))
	equal(t, "read with two regions out", w.holder(w.west, true), "InternalServerError")
	w.europe.Isolate(false)
	equal(t, "read after rejoining", w.holder(w.europe, false), "us-east-1")
}

func TestStrongTableRefusesOverlapsAndTransactions(t *testing.T) {
	w := newWorld(t)
	w.globalTable(region.MRSC)
	f := w.Inject(region.Rule{Match: region.Match{Op: "PutItem", Key: "id"}, Times: 1, Action: region.Action{HoldReply: true}})
	first := make(chan string, 1)
	go func() { first <- w.lock(w.east) }()
	check(t, w.Wait(w.ctx, func() bool { _, ok := w.east.Table("t").Get("id"); return ok }))
	equal(t, "overlapping write", w.lock(w.west), "ReplicatedWriteConflictException")
	f.Release()
	equal(t, "first write", <-first, "")
	equal(t, "retry", w.lock(w.west), "ConditionalCheckFailedException")

	_, err := w.dynamoDB(w.east).TransactWriteItems(w.ctx, &dynamodb.TransactWriteItemsInput{
		TransactItems: []types.TransactWriteItem{{Delete: &types.Delete{TableName: new("t"), Key: attributes{"LockID": text("id")}}}},
	})
	equal(t, "transaction", code(err), "ValidationException")
}
