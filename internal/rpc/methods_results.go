package rpc

import pb "github.com/bobbin-rm/bobbin/protocol"

// Containers' outputs, which are stored and read as logs are.
var (
	UploadOutputs = onLeader[*pb.UploadOutputsRequest, *pb.UploadLogsResponse]("upload-outputs", nodes)
	ListOutputs   = onLeader[*pb.ListLogsRequest, *pb.ListLogsResponse]("list-outputs", submitters)
	FetchOutputs  = onLeader[*pb.FetchLogsRequest, *pb.FetchLogsResponse]("fetch-outputs", submitters)
)

// What a rerun needs, which is kept with the staged files, and given to its owner alone.
var (
	SaveJob     = onLeader[*pb.SavedJob, *pb.Empty]("save-job", submitters)
	GetSavedJob = onLeader[*pb.GetSavedJobRequest, *pb.SavedJob]("get-saved-job", submitters)
)
