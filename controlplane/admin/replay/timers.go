package replay

import "cmp"

// turn orders the things of one millisecond as history had them, which can decide who gets which node.
type turn struct {
	// grants counts history's earlier grants. Two things with a grant between them were in separate batches.
	number, grants int64
}

type timer struct {
	atMs int64
	turn
	run func()
}

// timers is a heap. Those of one time run in the order of their turns.
type timers struct {
	list []*timer
	last turn
}

func (t *timers) nextTurn() turn {
	t.last.number++
	return t.last
}

func (t *timers) Len() int      { return len(t.list) }
func (t *timers) Swap(i, j int) { t.list[i], t.list[j] = t.list[j], t.list[i] }
func (t *timers) Push(next any) { t.list = append(t.list, next.(*timer)) }

func (t *timers) Less(i, j int) bool {
	a, b := t.list[i], t.list[j]
	return cmp.Or(cmp.Compare(a.atMs, b.atMs), cmp.Compare(a.number, b.number)) < 0
}

func (t *timers) Pop() any {
	end := len(t.list) - 1
	last := t.list[end]
	t.list[end] = nil
	t.list = t.list[:end]
	return last
}
