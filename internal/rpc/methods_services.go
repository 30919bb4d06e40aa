package rpc

import pb "github.com/bobbin-rm/bobbin/protocol"

// The methods on applications that are services.
var (
	ScaleApp      = onLeader[*pb.ScaleAppRequest, *pb.AppReport]("scale-app", submitters)
	ListEndpoints = onLeader[*pb.ListEndpointsRequest, *pb.ListEndpointsResponse]("list-endpoints", readers)
)
