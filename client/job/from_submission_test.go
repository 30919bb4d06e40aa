package job

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
)

func TestAJobComesBackFromItsSubmission(t *testing.T) {
	j := Job{
		Name: "n", Queue: "q", Label: "l", Priority: new(int32(0)), Lifetime: time.Hour, Command: []string{"p", "--", "\xff", ""},
		After: []string{"application_1_0001"}, View: "ann", Modify: "bob", Tasks: 9, Indexes: "3,7", Retries: 2,
		Resource: &events.Resource{MemoryMib: 1, Vcores: 1}, Env: map[string][]byte{"K": {0xff}}, Outputs: []string{"*"},
	}
	request, err := j.Submission()
	require.NoError(t, err)
	back, err := FromSubmission(request)
	require.NoError(t, err)
	again, err := back.Submission()
	require.NoError(t, err)
	require.True(t, proto.Equal(request, again))

	for field, value := range reflect.ValueOf(back).Fields() {
		if field.Tag.Get("json") == "-" {
			require.False(t, value.IsZero(), "%s is not in the job file, so FromSubmission must set it", field.Name)
		}
	}
}
