package region

import (
	"net/http"
	"time"
)

// maxSkew is how far from the region's clock a request may have been signed.
const maxSkew = 15 * time.Minute

// SetStrictClock makes every service refuse, as AWS does, a request that was signed more than
// 15 minutes from the region's clock. See [Region.SetClockOffset].
func (r *Region) SetStrictClock(strict bool) {
	r.cloud.update(func() { r.strictClock = strict })
}

func (x *exchange) checkSigningTime() Error {
	signed, err := time.Parse("20060102T150405Z", x.req.Header.Get("X-Amz-Date"))
	age := x.region.now().Sub(signed)
	if !x.region.strictClock || err != nil || age.Abs() <= maxSkew {
		return Error{}
	}
	message := "Signature expired"
	if age < 0 {
		message = "Signature not yet current"
	}
	switch x.req.Service {
	case S3:
		return Error{http.StatusForbidden, "RequestTimeTooSkewed", "The difference between the request time and the current time is too large."}
	case DynamoDB:
		return badRequest("InvalidSignatureException", message)
	default:
		return Error{http.StatusForbidden, "SignatureDoesNotMatch", message}
	}
}
