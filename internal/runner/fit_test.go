package runner

import (
	"strings"
	"testing"
)

func TestWithoutAGatewayTheLargestOutputIsBlamed(t *testing.T) {
	result := Result{Texts: map[string]string{"small": "x", "big": strings.Repeat("x", 2000)}}
	if whole := result.fitWithoutGateway(MaxResultSize); whole.Failure != nil || len(whole.Texts) != 2 {
		t.Errorf("what fits became %+v", whole)
	}
	cut := result.fitWithoutGateway(1024)
	if cut.Failure == nil || !strings.HasPrefix(cut.Failure.Message, "output big: it has 2000 bytes") ||
		cut.Texts["small"] != "x" || len(cut.Encode()) > 1024 {
		t.Errorf("what does not fit became %+v", cut)
	}
}
