package decide

import (
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/protocol"
)

// keepGoingAttempts multiplies the default limit on failed attempts for an array that is to run all its tasks,
// whatever fails. A new attempt repeats none that has finished.
const keepGoingAttempts = 5

// addArray checks a submission's array, and puts it in the spec.
func (b *Batch) addArray(spec *events.AppSubmitted, request *protocol.SubmitAppRequest) error {
	asked := request.Array
	if asked == nil {
		return nil
	}
	indexes, err := events.ParseIndexes(asked.Indexes)
	if err != nil {
		return protocol.ErrInvalid.Errorf("the array's indexes: %v", err)
	}
	array := &events.Array{
		Indexes: indexes.Compact(), Tasks: int64(indexes.Len()),
		Retries: asked.Retries, KeepGoing: asked.KeepGoing, MaxParallel: asked.MaxParallel,
	}
	if array.Tasks == 0 || min(array.Retries, array.MaxParallel) < 0 {
		return protocol.ErrInvalid.Errorf("an array has no tasks, or a negative number of retries or of parallel tasks")
	}
	// During an upgrade, one that stops at its first failure can do without the counts.
	if array.KeepGoing || b.mayLog(&events.AppSubmitted{Array: array}) {
		spec.Array = array
	}
	// A limit of 1 says that nothing is to run twice.
	if array.KeepGoing && request.MaxAttempts <= 0 && spec.MaxAttempts > 1 {
		spec.MaxAttempts = int32(min(int64(spec.MaxAttempts)*keepGoingAttempts, protocol.MaxAmount))
	}
	return nil
}

// failedIndexesOf drops a list that cannot be read, since the result must not be lost over a detail.
func failedIndexesOf(spec *events.AppSubmitted, request *protocol.FinishApplicationMasterRequest) string {
	failed, err := events.ParseIndexes(request.FailedIndexes)
	if err != nil || spec.Array == nil {
		return ""
	}
	return failed.Compact()
}
