package rpc

import pb "github.com/bobbin-rm/bobbin/protocol"

// Commands inside containers. Users cannot reach nodes, so the leader passes each call on.
var (
	OpenExec  = onLeader[*pb.OpenExecRequest, *pb.ExecSession]("open-exec", submitters)
	ReadExec  = onLeader[*pb.ReadExecRequest, *pb.ReadExecResponse]("read-exec", submitters)
	WriteExec = onLeader[*pb.WriteExecRequest, *pb.WriteExecResponse]("write-exec", submitters)

	OpenNodeExec  = onNode[*pb.NodeExecRequest, *pb.ExecSession]("open-node-exec", replicas)
	ReadNodeExec  = onNode[*pb.NodeExecRequest, *pb.ReadExecResponse]("read-node-exec", replicas)
	WriteNodeExec = onNode[*pb.NodeExecRequest, *pb.WriteExecResponse]("write-node-exec", replicas)
)

// Live use, which only nodes know.
var (
	Top               = onLeader[*pb.TopRequest, *pb.TopResponse]("top", readers)
	MeasureContainers = onNode[*pb.MeasureContainersRequest, *pb.MeasureContainersResponse]("measure-containers", replicas)
)
