package events

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexesAreReadAndWrittenAsRanges(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "0": "0", "3,7,10-20": "3,7,10-20", "20,3-5,4-7,8": "3-8,20", "1,2": "1-2", "007": "7",
		"0-30:10": "0,10,20,30", "1-6:4": "1,5", "999999": "999999", "0-999999": "0-999999",
		"\ufeff3\r\n7\r\n\r\n": "3,7", " 3, 7 ,": "3,7",
	} {
		indexes, err := ParseIndexes(text)
		require.NoError(t, err, text)
		require.Equal(t, want, indexes.String(), text)
	}
}

func TestBadIndexesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a": "not an index", "-1": "not an index", "1-": "not an index", "1-2-3": "not an index", "+1": "not an index",
		"1.5": "not an index", "0-9:": "not an index", "0-9%2": "not an index", "5-3": "backwards", "0-9:0": "step of 0",
		"1000000": "highest index, 999999", "0-99999999999999999999999": "highest index",
		"bitmap:?": "base64", "bitmap:" + strings.Repeat("AAAA", MaxTasks/24+1): "at most 1000000 bits",
		strings.Repeat("0-999999,", 10_000): "overlap",
	} {
		_, err := ParseIndexes(text)
		require.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestAnySetOfIndexesFitsAMessageExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, chance := range []float64{0, 0.001, 0.02, 0.5, 0.999} {
		var set Indexes
		var want []int
		for index := range MaxTasks {
			if random.Float64() < chance {
				set.Add(index)
				want = append(want, index)
			}
		}
		text := set.Compact()
		require.Less(t, len(text), 164<<10)
		read, err := ParseIndexes(text)
		require.NoError(t, err)
		require.Equal(t, len(want), read.Len())
		require.True(t, slices.Equal(want, slices.Collect(read.All())), chance)
	}
}
