package client

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/internal/rpc"
	"github.com/bobbin-rm/bobbin/protocol"
)

// Top tells what the live containers that the caller may view are using now, against what they were granted.
// It gathers all the pages, and has one row for each application.
func (c *Client) Top(ctx context.Context, filter *protocol.TopRequest) (*protocol.TopResponse, error) {
	request := &protocol.TopRequest{}
	proto.Merge(request, filter)
	all, apps := &protocol.TopResponse{}, map[events.AppID]*protocol.AppUse{}
	for {
		page, err := call(ctx, c, rpc.Top, request)
		if err != nil {
			return nil, err
		}
		for _, app := range page.Apps {
			if sum := apps[app.Id]; sum != nil {
				addAppUse(sum, app)
				continue
			}
			apps[app.Id] = app
			all.Apps = append(all.Apps, app)
		}
		all.Containers = append(all.Containers, page.Containers...)
		all.SilentNodes = append(all.SilentNodes, page.SilentNodes...)
		if page.Cursor == "" {
			return all, nil
		}
		request.After = page.Cursor
	}
}

func addAppUse(sum, more *protocol.AppUse) {
	sum.Containers += more.Containers
	sum.UnmeasuredContainers += more.UnmeasuredContainers
	sum.AllocatedMb += more.AllocatedMb
	sum.AllocatedVcores += more.AllocatedVcores
	sum.MemoryBytes += more.MemoryBytes
	sum.UsedVcores += more.UsedVcores
}
