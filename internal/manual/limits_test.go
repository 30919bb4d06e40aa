package manual

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const limitsPage = "../../docs/limits.md"

// limitRow matches | WHAT | VALUE | PAST IT | `DIRECTORY.CONSTANT` |.
var limitRow = regexp.MustCompile("(?m)^(\\| [^|]+ \\|)[^|]*(\\|[^|]+\\| `([a-z0-9/]+)\\.(\\w+)` \\|)$")

func TestLimitsPageIsCurrent(t *testing.T) {
	scopes := map[string]*types.Scope{}
	requirePage(t, limitsPage, func(page string) string {
		const headerRows = 1
		require.Len(t, limitRow.FindAllString(page, -1), strings.Count(page, "\n| ")-headerRows, "a row names no constant")
		return limitRow.ReplaceAllStringFunc(page, func(row string) string {
			parts := limitRow.FindStringSubmatch(row)
			dir, name := parts[3], parts[4]
			if scopes[dir] == nil {
				scopes[dir] = declarations(t, dir)
			}
			limit, found := scopes[dir].Lookup(name).(*types.Const)
			require.True(t, found, "%s has no constant %s", dir, name)
			value, _ := constant.Int64Val(constant.ToInt(limit.Val()))
			require.Positive(t, value, "%s.%s must be a number that needs no import", dir, name)
			return parts[1] + " " + describe(name, value) + " " + parts[2]
		})
	})
}

func TestLimitsPageHasEveryLimitOfTheProtocol(t *testing.T) {
	page, err := os.ReadFile(limitsPage)
	require.NoError(t, err)
	scope := declarations(t, "protocol")
	for _, name := range scope.Names() {
		limit, isConstant := scope.Lookup(name).(*types.Const)
		// Durations have a type, and are not of this table.
		if isConstant && limit.Type() == types.Typ[types.UntypedInt] && strings.HasPrefix(name, "Max") {
			require.True(t, strings.Contains(string(page), "`protocol."+name+"`"), "docs/limits.md needs a row for protocol.%s", name)
		}
	}
}

// declarations reads a package from its source, which reaches unexported constants too.
func declarations(t *testing.T, dir string) *types.Scope {
	t.Helper()
	found, err := build.ImportDir(filepath.Join("../..", dir), 0)
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(found.Dir, name), nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		files = append(files, file)
	}
	// Imports are not followed, so errors are expected.
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := config.Check(dir, positions, files, nil)
	return checked.Scope()
}

func describe(name string, value int64) string {
	if !strings.Contains(name, "Bytes") {
		return withCommas(value)
	}
	units := []string{"bytes", "KiB", "MiB", "GiB"}
	for value%1024 == 0 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	return withCommas(value) + " " + units[0]
}

func withCommas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
