package events

import (
	"slices"
	"strings"
)

// PlaceName puts a host in lower case. A rack starts with a slash, and keeps its case.
func PlaceName(name string) string {
	if strings.HasPrefix(name, "/") {
		return name
	}
	return strings.ToLower(name)
}

// DefaultRack is that of a host of which nothing says otherwise.
const DefaultRack = "/default-rack"

// RackName spells a rack as YARN does, with a slash first.
func RackName(name string) string {
	name = strings.TrimPrefix(name, "/")
	if name == "" {
		return DefaultRack
	}
	return "/" + name
}

// PlaceNames are those by which an ask may mean a node: its ID and its host.
func PlaceNames(node NodeID) []string { return []string{PlaceName(node), PlaceName(HostOf(node))} }

// TakePlace returns the places with one fewer wanted on the first that has one of the names, if there is such a one.
func TakePlace(places []*Place, names ...string) (_ []*Place, found bool) {
	i := slices.IndexFunc(places, func(p *Place) bool { return p.Count > 0 && slices.Contains(names, p.Name) })
	if i < 0 {
		return places, false
	}
	places = slices.Clone(places)
	places[i] = &Place{Name: places[i].Name, Count: places[i].Count - 1}
	return places, true
}
