package service

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/projections"
	"github.com/bobbin-rm/bobbin/protocol"
)

const (
	maxHostsAskedAtOnce = 256
	maxHostDifferences  = 500
)

// CompareHosts asks replicas, and every active node, where they depart from the cluster's configuration.
func (c ConfigService) CompareHosts(
	ctx context.Context, _ protocol.Principal, request *protocol.CompareHostsRequest,
) (*protocol.HostDifferences, error) {
	state, err := c.Loop.Read(ctx)
	if err != nil || state.Config == nil {
		return &protocol.HostDifferences{}, err
	}
	questions := slices.DeleteFunc(questionsToReplicas(state), func(q hostQuestion) bool {
		return !slices.Contains(request.Replicas, q.host)
	})
	forNodes := state.Config.ForNodes()
	for node := range state.Nodes("") {
		if node.Active() {
			questions = append(questions, hostQuestion{rpc.CompareNode, node.ID, forNodes})
		}
	}
	return c.askHosts(ctx, questions), nil
}

type hostQuestion struct {
	method rpc.Method[*events.ConfigChanged, *protocol.HostDifferences]
	host   string
	config *events.ConfigChanged
}

func questionsToReplicas(state *projections.State) (questions []hostQuestion) {
	for _, member := range state.Members.All() {
		questions = append(questions, hostQuestion{rpc.CompareReplica, member.Replica, state.Config})
	}
	return questions
}

func (l Leader) askHosts(ctx context.Context, questions []hostQuestion) *protocol.HostDifferences {
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	answers := make([]*protocol.HostDifferences, len(questions))
	var calls errgroup.Group
	calls.SetLimit(maxHostsAskedAtOnce)
	for i, q := range questions {
		calls.Go(func() (err error) {
			if answers[i], err = q.method.CallOn(ctx, l.Conn, q.host, q.config); err != nil {
				answers[i] = &protocol.HostDifferences{Unanswered: 1}
			}
			return nil
		})
	}
	_ = calls.Wait() // Each failure is counted.
	all := &protocol.HostDifferences{}
	for i, answer := range answers {
		kept := answer.Differences[:min(len(answer.Differences), maxHostDifferences-len(all.Differences))]
		for _, difference := range kept {
			// A node may say anything, but only of itself, and briefly.
			all.Differences = append(all.Differences, &protocol.HostDifference{
				Host:    questions[i].host,
				Key:     protocol.Clip(difference.Key, protocol.MaxFileNameBytes),
				Part:    protocol.Clip(difference.Part, protocol.MaxTagBytes),
				Problem: protocol.Clip(difference.Problem, maxReplyLineBytes),
			})
		}
		all.Omitted += answer.Omitted + int32(len(answer.Differences)-len(kept))
		all.Unanswered += answer.Unanswered
	}
	return all
}

// compareReplicas has every replica read its files. Done before a change, it keeps what they
// already say from being taken for an edit that came after it.
func (l Leader) compareReplicas(ctx context.Context) []*protocol.HostDifference {
	state := l.Loop.Committed()
	if state.Config == nil {
		return nil
	}
	return l.askHosts(ctx, questionsToReplicas(state)).Differences
}

// editsElsewhere explains a refresh that changed nothing, if another replica's files have what was meant.
func editsElsewhere(differences []*protocol.HostDifference, leader, part string) (warnings []string) {
	for _, difference := range differences {
		if difference.Part == part && difference.Host != leader {
			warnings = append(warnings, "only the leader's files are read, and "+
				difference.Host+" differs in "+difference.Key+": "+difference.Problem)
		}
	}
	return warnings
}
