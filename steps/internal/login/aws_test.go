package login

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
)

// The keys, times and signatures are those of AWS's published examples: the test suite of Signature Version 4, and S3's manual.
func TestAWSSignatures(t *testing.T) {
	suite := AWSKey{ID: "AKIDEXAMPLE", Secret: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"}
	manual := AWSKey{ID: "AKIAIOSFODNN7EXAMPLE", Secret: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}
	for _, c := range []struct {
		key                            AWSKey
		service, at, method, url, want string
	}{
		{suite, "service", "20150830T123600Z", "GET", "https://example.amazonaws.com/", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
		{suite, "service", "20150830T123600Z", "GET", "https://example.amazonaws.com/?Param2=value2&Param1=value1", "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
		{manual, "s3", "20130524T000000Z", "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"},
	} {
		request := lo.Must(http.NewRequestWithContext(t.Context(), c.method, c.url, http.NoBody))
		err := AWS{Region: "us-east-1", Service: c.service}.sign(request, "", c.key, lo.Must(time.Parse("20060102T150405Z", c.at)))
		if got := request.Header.Get("Authorization"); err != nil || !strings.HasSuffix(got, "Signature="+c.want) {
			t.Errorf("%s: got %s, %v; want the signature %s", c.url, got, err, c.want)
		}
	}
}

func TestAWSSignsTheBody(t *testing.T) {
	request := lo.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, "https://example.com/a", strings.NewReader("abc")))
	lo.Must0(AWS{Region: "us-east-1", Service: "s3"}.sign(request, "abc", AWSKey{ID: "a", Secret: "b"}, time.Time{}))
	if got := request.Header.Get("X-Amz-Content-Sha256"); got != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("got the digest %s, which is not that of the body", got)
	}
}
