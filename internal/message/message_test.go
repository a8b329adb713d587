package message

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestTheCauseStaysLast(t *testing.T) {
	verdict := errors.New("not saved")
	inner := Because(verdict, errors.Join(io.EOF, io.ErrClosedPipe, io.EOF))
	outer := Because(errors.New("the apply stopped"), fmt.Errorf("%w\n\nTry again", inner))
	const want = "the apply stopped\n\nNot saved\n\nTry again\n\nCause: EOF\nio: read/write on closed pipe"
	if outer.Error() != want {
		t.Errorf("got %q, want %q", outer, want)
	}
	if !errors.Is(outer, verdict) || !errors.Is(outer, io.ErrClosedPipe) {
		t.Error("the verdict or the cause is not wrapped")
	}
}

func TestOrderLeavesOtherTextAlone(t *testing.T) {
	const text = "one\n\n\n  two. Cause: three\n"
	if got := Order(text); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
}

func TestFromSDK(t *testing.T) {
	for _, c := range []struct{ sdk, want string }{
		{"operation error S3: PutObject, https response error StatusCode: 403, RequestID: R1, HostID: a/b+c=, api error AccessDenied: No, never",
			"AccessDenied: No, never (StatusCode: 403, RequestID: R1)"},
		{"operation error DynamoDB: PutItem, https response error StatusCode: 400, RequestID: , ConditionalCheckFailedException: ",
			"ConditionalCheckFailedException (StatusCode: 400)"},
		{"operation error STS: AssumeRole, exceeded maximum number of attempts, 3, https response error StatusCode: 0, RequestID: , " +
			`request send failed, Post "http://127.0.0.1:1/": dial tcp 127.0.0.1:1: connect: connection refused`,
			"STS AssumeRole: gave up after attempt 3: dial tcp 127.0.0.1:1: connect: connection refused"},
		{`Get "https://store.test/b/k?x-id=GetObject": net/http: TLS handshake timeout`, "https://store.test: net/http: TLS handshake timeout"},
		{"something\x1bnew", "something new"},
	} {
		if got := FromSDK(errors.New(c.sdk)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestTheCureFollowsEveryVerdict(t *testing.T) {
	const want = "the write failed\n\nToo few buckets\n\nPush the file\n\nCause: EOF"
	if got := Advise("the write failed", Because(errors.New("too few buckets"), io.EOF), "Push the file"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARemedyCanBeLeftOut(t *testing.T) {
	err := Because(fmt.Errorf("the lock remains\n\n%w", Remedy("Remove it")), io.EOF)
	const want = "the lock remains\n\nCause: EOF"
	if got := WithoutRemedy(err); got.Error() != want || !errors.Is(got, io.EOF) {
		t.Errorf("got %q, want %q around its cause", got, want)
	}
	if got := CauseOf(err).Error(); got != "EOF" {
		t.Errorf("the cause is %q", got)
	}
}
