package settings

import (
	"encoding/xml"
	"io/fs"

	"github.com/cockroachdb/errors"

	"github.com/bobbin-rm/bobbin/internal/textfile"
)

// findAllocationFile sets AllocationFile to the file in --conf, unless it names one.
// The key then says alone whether there is a file, here and in the cluster's configuration.
func (v *Values) findAllocationFile() {
	if v.confDir == "" || !v.namesScheduler("fair", fairScheduler) || AllocationFile.Get(v) != "" {
		return
	}
	if path := v.Path(allocationFile); exists(path) {
		v.properties[AllocationFile.Name] = property{name: AllocationFile.Name, text: allocationFile, origin: path + ":1"}
	}
}

// readAllocationFile returns the file's text, with what it includes written out.
func readAllocationFile(path string) ([]byte, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	t := &tree{}
	allocations, err := parseAllocations(NamedFile{Path: path, Text: text}, t)
	if err != nil || !t.hasIncludes {
		return text, err
	}
	text, err = xml.MarshalIndent(allocations, "", "  ")
	return text, errors.WithStack(err)
}

func parseAllocations(file NamedFile, t *tree) (*Element, error) {
	document := &Element{}
	t.open = document
	if err := (&siteReader{tree: t}).readText(file.Path, file.Text); err != nil {
		return nil, err
	}
	for i, element := range document.Children {
		if i > 0 || !element.Is("allocations") {
			return nil, element.About(" is out of place; the file must be one <allocations> element")
		}
	}
	if len(document.Children) == 0 {
		return nil, At(file.Path+":1", "there is no <allocations> element")
	}
	return document.Children[0], nil
}

// Allocations returns the <allocations> element of the fair scheduler's file. It is empty if there is no file.
func (v *Values) Allocations() (*Element, error) {
	if AllocationFile.Get(v) == "" {
		return &Element{}, nil
	}
	file, err := v.File(AllocationFile)
	if errors.Is(err, fs.ErrNotExist) && !exists(file.Path) {
		finding := v.About(AllocationFile.Name, ": there is no file %.200s", AllocationFile.Get(v))
		finding.Hint = "Copy the file into the --conf directory. Bobbin does not read it from HDFS or the class path."
		return nil, finding
	} else if err != nil {
		return nil, err
	}
	return parseAllocations(file, &tree{detached: true})
}
