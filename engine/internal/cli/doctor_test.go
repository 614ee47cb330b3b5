package cli

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestADoctorsReportThatCannotBeWrittenIsAFailure(t *testing.T) {
	endpoint := answering(t, http.StatusOK, api.DoctorReport{Mirror: "dr"})
	for _, format := range []string{"--json=false", "--json"} {
		var stderr strings.Builder
		args := []string{"doctor", "--mirror", "dr", "--endpoint", endpoint, format}
		code := Run(t.Context(), "test", args, strings.NewReader(""), fullDisk{}, &stderr)
		if code != int(exitFailed) || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("with %s it ended with %d: %q", format, code, &stderr)
		}
	}
}
