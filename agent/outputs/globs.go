package outputs

import (
	"path"
	"strings"
)

// anyDepth, as a whole part of a glob, stands for any number of directories.
const anyDepth = "**"

// globs holds each glob, split at its slashes.
type globs [][]string

// position is how many parts of one glob a path has matched.
type position struct{ glob, part int }

// positions are all the ways in which a path, or one beneath it, may match.
type positions map[position]bool

func parseGlobs(texts []string) globs {
	parsed := make(globs, len(texts))
	for i, text := range texts {
		text = strings.ReplaceAll(path.Clean(text), "[!", "[^") // The shell's negation, in Go's spelling.
		if text != "." {
			parsed[i] = strings.Split(text, "/")
		}
	}
	return parsed
}

// start returns the positions of the container's directory itself.
func (g globs) start() positions {
	all := positions{}
	for i := range g {
		g.add(all, position{glob: i})
	}
	return all
}

// step goes from a directory to one of its entries. Everything beneath a match is a match.
func (g globs) step(from positions, name string) positions {
	next := positions{}
	for p := range from {
		if g.isEnd(p) || g[p.glob][p.part] == anyDepth {
			g.add(next, p)
		} else if matches, _ := path.Match(g[p.glob][p.part], name); matches { // CheckLaunch has checked the syntax.
			g.add(next, position{p.glob, p.part + 1})
		}
	}
	return next
}

func (g globs) add(to positions, p position) {
	for ; !to[p]; p.part++ {
		to[p] = true
		if g.isEnd(p) || g[p.glob][p.part] != anyDepth {
			return
		}
	}
}

func (g globs) isEnd(p position) bool { return p.part == len(g[p.glob]) }

// matching returns the globs that a path with these positions matches.
func (g globs) matching(at positions) (indexes []int) {
	for p := range at {
		if g.isEnd(p) {
			indexes = append(indexes, p.glob)
		}
	}
	return indexes
}
