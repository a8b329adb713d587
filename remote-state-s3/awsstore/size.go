package awsstore

import (
	"context"
	"errors"
	"net"
	"net/http"

	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// pieceSize is the most that the stock backend moves in one request, and the
// least that S3 takes as a part of an upload.
const pieceSize = 5 << 20

// errUsePieces says that an object should be moved in pieces, since something
// on the way seems to limit the size of a request or a reply.
var errUsePieces = errors.New("the object did not get through in one request")

// doWhole runs a request that moves a whole object, with the retries of do. cut
// says whether an error is a transfer that broke off. The result is errUsePieces
// if the size is refused, or if the transfer breaks off twice or on its last attempt.
func (c *caller) doWhole(ctx context.Context, cut func(error) bool, send request) error {
	cuts := 0
	err := c.do(ctx, func(ctx context.Context, a attempt) error {
		err := send(ctx, a)
		if cut(err) {
			cuts++
		}
		if cuts == 2 {
			return errUsePieces
		}
		return err
	})
	// A 403 with no error code of S3's is a proxy's.
	if r := storeReply(err); r.tooLarge() || r.is("Forbidden") || cut(err) {
		return errUsePieces
	}
	return err
}

func (r reply) tooLarge() bool {
	return r.status == http.StatusRequestEntityTooLarge || r.is("EntityTooLarge", "MaxMessageLengthExceeded")
}

// gatewayGaveUp reports whether a proxy ran out of room or time for a transfer.
func gatewayGaveUp(err error) bool {
	status := storeReply(err).status
	return status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status == http.StatusRequestTimeout
}

// uploadCut reports whether an open connection broke. A proxy that answers 413
// and closes the connection often leaves the client no more than that to see.
func uploadCut(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return false
	}
	broke := has[*smithyhttp.RequestSendError](err) && storeReply(err).status == 0 && Unreachable(err)
	return gatewayGaveUp(err) || broke && !has[*foreignError](err)
}

// downloadCut reports whether a reply broke off where smaller ones might not.
func downloadCut(err error) bool {
	broken, ok := errors.AsType[*brokenBodyError](err)
	return gatewayGaveUp(err) || ok && (broken.declared > pieceSize || broken.declared < 0)
}
