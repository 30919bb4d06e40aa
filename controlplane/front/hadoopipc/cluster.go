package hadoopipc

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bobbin-rm/bobbin/client"
	"github.com/bobbin-rm/bobbin/controlplane/core/access"
	"github.com/bobbin-rm/bobbin/controlplane/core/report"
	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/hadoop/yarn"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

func (s *server) serveCluster() {
	handle(s, yarn.ClientProtocol, "getClusterMetrics", session.metrics)
	handle(s, yarn.ClientProtocol, "getClusterNodes", session.nodes)
	handle(s, yarn.ClientProtocol, "getClusterNodeLabels", session.labels)
	handle(s, yarn.ClientProtocol, "getNodeToLabels", session.labelsByNode)
	handle(s, yarn.ClientProtocol, "getLabelsToNodes", session.nodesByLabel)
	handle(s, yarn.ClientProtocol, "getResourceTypeInfo", session.resourceTypes)
	handle(s, yarn.ClientProtocol, "getQueueInfo", session.queue)
	handle(s, yarn.ClientProtocol, "getQueueUserAcls", session.queueRights)
}

func (s session) metrics(ctx context.Context, _ *yarn.Empty) (*yarn.MetricsResponse, error) {
	m, err := s.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	return &yarn.MetricsResponse{Nodes: &yarn.MetricsResponse_Nodes{
		Registered: int32(m.ActiveNodes + m.UnhealthyNodes + m.DecommissioningNodes),
		Active:     int32(m.ActiveNodes), Unhealthy: int32(m.UnhealthyNodes),
		Lost: int32(m.LostNodes), Decommissioning: int32(m.DecommissioningNodes),
		Decommissioned: int32(m.DecommissionedNodes), ShutDown: int32(m.ShutdownNodes),
	}}, nil
}

func (s session) nodes(ctx context.Context, request *yarn.NodesRequest) (*yarn.NodesResponse, error) {
	nodes, err := s.Nodes(ctx)
	return &yarn.NodesResponse{Reports: slices.DeleteFunc(mapped(nodes, nodeReport), func(node *yarn.NodeReport) bool {
		return len(request.States) > 0 && !slices.Contains(request.States, node.State)
	})}, err
}

func (s session) labels(ctx context.Context, _ *yarn.Empty) (*yarn.LabelsResponse, error) {
	nodes, err := s.Nodes(ctx)
	response := &yarn.LabelsResponse{}
	for _, group := range report.ByLabel(nodes, nil) {
		response.Names = append(response.Names, group.Label)
		response.Labels = append(response.Labels, &yarn.LabelsResponse_Label{Name: group.Label, Exclusive: &group.Exclusive})
	}
	return response, err
}

func (s session) labelsByNode(ctx context.Context, _ *yarn.Empty) (*yarn.NodeToLabelsResponse, error) {
	nodes, err := s.Nodes(ctx)
	response := &yarn.NodeToLabelsResponse{}
	for _, node := range nodes {
		if len(node.NodeLabels) > 0 {
			entry := &yarn.NodeToLabelsResponse_Entry{Node: yarn.NodeIDOf(node.Id), Labels: node.NodeLabels}
			response.Entries = append(response.Entries, entry)
		}
	}
	return response, err
}

func (s session) nodesByLabel(
	ctx context.Context, request *yarn.LabelsToNodesRequest,
) (*yarn.LabelsToNodesResponse, error) {
	nodes, err := s.Nodes(ctx)
	entry := func(group report.LabelledNodes) *yarn.LabelsToNodesResponse_Entry {
		return &yarn.LabelsToNodesResponse_Entry{Label: group.Label, Nodes: mapped(group.Nodes, yarn.NodeIDOf)}
	}
	return &yarn.LabelsToNodesResponse{Entries: mapped(report.ByLabel(nodes, request.Labels), entry)}, err
}

func (s session) resourceTypes(ctx context.Context, _ *yarn.Empty) (*yarn.ResourceTypesResponse, error) {
	nodes, err := s.Nodes(ctx)
	named := map[string]int64{}
	for _, node := range nodes {
		maps.Copy(named, node.TotalResource.GetNamed())
	}
	names := slices.Sorted(maps.Keys(named))
	return &yarn.ResourceTypesResponse{Types: yarn.ResourceTypes(names)}, err
}

// unlabelledQueues has each queue once, parents first.
func (s session) unlabelledQueues(ctx context.Context) ([]*protocol.QueueReport, error) {
	queues, err := s.Queues(ctx)
	return slices.DeleteFunc(queues, func(queue *protocol.QueueReport) bool { return queue.Label != "" }), err
}

// queue answers for an unknown one with nothing, as YARN does.
func (s session) queue(ctx context.Context, request *yarn.QueueRequest) (*yarn.QueueResponse, error) {
	queues, err := s.unlabelledQueues(ctx)
	named := projections.QueuesMeant(request.Name, s.State().QueuesNamed(request.Name))
	if len(named) == 0 {
		return &yarn.QueueResponse{}, err
	}
	found := slices.IndexFunc(queues, func(q *protocol.QueueReport) bool { return q.QueuePath == named[0] })
	if found < 0 {
		return &yarn.QueueResponse{}, err
	}
	describe, err := s.queueDescriber(ctx, queues)
	if err != nil {
		return nil, err
	}
	path := queues[found].QueuePath
	infos := map[string]*yarn.QueueInfo{path: describe(queues[found])}
	for _, queue := range queues[found+1:] {
		parent := projections.ParentQueue(queue.QueuePath)
		if request.WithChildren && infos[parent] != nil && (request.Recursive || parent == path) {
			infos[queue.QueuePath] = describe(queue)
			infos[parent].Children = append(infos[parent].Children, infos[queue.QueuePath])
		}
	}
	if request.WithApplications {
		var apps []*protocol.AppReport
		live := []string{events.AppStateAccepted, events.AppStateRunning}
		apps, err = s.Apps(ctx, &client.AppFilter{Queue: path, States: live})
		infos[path].Applications = mapped(apps, s.appReport)
	}
	return &yarn.QueueResponse{Queue: infos[path]}, err
}

// queueDescriber adds the statistics that `yarn top` sums. Only the root counts applications that have ended.
func (s session) queueDescriber(
	ctx context.Context, queues []*protocol.QueueReport,
) (func(*protocol.QueueReport) *yarn.QueueInfo, error) {
	m, err := s.Metrics(ctx)
	state, available := s.State(), report.Available(m, queues)
	return func(q *protocol.QueueReport) *yarn.QueueInfo {
		free := available[q.QueuePath]
		figures := &yarn.QueueInfo_Statistics{
			AppsRunning:  new(int64(q.NumApplications - q.NumPendingApplications)),
			AppsPending:  new(int64(q.NumPendingApplications)),
			AvailableMib: &free.Memory, AvailableVcores: &free.VCores,
			AllocatedMib: &q.ResourcesUsed.Memory, AllocatedVcores: &q.ResourcesUsed.VCores,
			PendingMib: &q.ResourcesPending.Memory, PendingVcores: &q.ResourcesPending.VCores,
			ReservedMib: &q.ResourcesReserved.Memory, ReservedVcores: &q.ResourcesReserved.VCores,
			AllocatedContainers: new(int64(q.NumContainers)),
			PendingContainers:   &q.PendingContainers, ReservedContainers: &q.ReservedContainers,
		}
		if q.QueuePath == projections.RootQueue {
			figures.AppsSubmitted, figures.AppsCompleted = &m.AppsSubmitted, &m.AppsCompleted
			figures.AppsKilled, figures.AppsFailed = &m.AppsKilled, &m.AppsFailed
		}
		info := queueInfo(state, q)
		info.Statistics = figures
		return info
	}, err
}

func queueInfo(s *projections.State, queue *protocol.QueueReport) *yarn.QueueInfo {
	spec := s.Queue(queue.QueuePath)
	info := &yarn.QueueInfo{
		Name: queue.QueuePath[strings.LastIndexByte(queue.QueuePath, '.')+1:],
		Path: queue.QueuePath, SchedulerType: "CapacityScheduler",
		State:    yarn.QueueInfo_State(yarn.QueueInfo_State_value["Q_"+queue.State]),
		Capacity: new(float32(queue.Capacity / 100)), MaximumCapacity: new(float32(queue.MaxCapacity / 100)),
		CurrentCapacity: new(float32(queue.UsedCapacity / 100)),
		Labels:          spec.GetLabels(), DefaultLabel: spec.GetDefaultLabel(),
		PreemptionDisabled: new(spec.GetPreemptionDisabled() || !s.Settings.Preemption),
		Weight:             new(float32(-1)), MaxParallelApps: new(spec.GetMaxParallelApps()),
	}
	if *info.MaxParallelApps < 0 {
		*info.MaxParallelApps = math.MaxInt32
	}
	return info
}

func (s session) queueRights(ctx context.Context, _ *yarn.Empty) (*yarn.QueueAclsResponse, error) {
	queues, err := s.unlabelledQueues(ctx)
	state := s.State()
	return &yarn.QueueAclsResponse{Queues: mapped(queues, func(queue *protocol.QueueReport) *yarn.QueueAclsResponse_Queue {
		rights := &yarn.QueueAclsResponse_Queue{Name: queue.QueueName}
		if access.MaySubmit(state, s.who, queue.QueuePath) {
			rights.Rights = append(rights.Rights, yarn.QueueAclsResponse_SUBMIT)
		}
		if access.MayAdminister(state, s.who, queue.QueuePath) {
			rights.Rights = append(rights.Rights, yarn.QueueAclsResponse_ADMINISTER)
		}
		return rights
	})}, err
}
