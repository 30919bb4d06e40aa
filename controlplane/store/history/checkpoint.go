package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"maps"

	"github.com/cockroachdb/errors"
	"github.com/klauspost/compress/zstd"

	"github.com/bobbin-rm/bobbin/events"
	"github.com/bobbin-rm/bobbin/projections"
)

// checkpoint is a fold as it is stored: a line of meters and a snapshot, compressed.
type checkpoint struct {
	seq     uint64
	wallMs  int64
	lastApp events.AppID
	data    []byte
}

func checkpointOf(s *projections.State, data []byte) checkpoint {
	return checkpoint{s.Seq, s.Now.WallMs, s.LastApp(), data}
}

func (c checkpoint) row() *rows {
	return once(`INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)`, c.seq, c.lastApp, c.data)
}

// checkpoint needs a state that does not trail.
func (f *fold) checkpoint() (checkpoint, error) {
	var out bytes.Buffer
	packer, err := zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return checkpoint{}, errors.WithStack(err)
	}
	f.state.DropSecrets()
	err = json.NewEncoder(packer).Encode(f.meters.stored())
	if err == nil {
		_, err = f.state.WriteTo(packer)
	}
	err = errors.CombineErrors(err, packer.Close())
	return checkpointOf(f.state, out.Bytes()), errors.Wrap(err, "encode a checkpoint")
}

func readCheckpoint(data []byte) (*fold, error) {
	unpacker, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer unpacker.Close()
	f, in := newFold(nil, newMeters()), bufio.NewReader(unpacker)
	var all []storedMeter
	line, err := in.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &all)
	}
	if err == nil {
		f.state, err = projections.ReadSnapshot(in)
	}
	if err != nil {
		return nil, errors.Mark(errors.Wrap(err, "read a checkpoint"), errDamaged)
	}
	f.meters.load(all, f.state)
	return f, nil
}

// storedMeter keeps the applications' meters within the cluster's, where an earlier release passes over them.
type storedMeter struct {
	meter
	Apps map[events.AppID][]meter `json:",omitzero"`
}

func (all meters) stored() []storedMeter {
	list := []storedMeter{{all.accounts[account{}], all.apps}}
	for name, m := range all.accounts {
		if name != (account{}) {
			list = append(list, storedMeter{meter: m})
		}
	}
	return list
}

func (all meters) load(list []storedMeter, s *projections.State) {
	hasApps := false
	for _, m := range list {
		all.accounts[m.account] = m.meter
		maps.Copy(all.apps, m.Apps)
		hasApps = hasApps || m.Apps != nil
	}
	if !hasApps {
		all.startApps(s)
	}
}
