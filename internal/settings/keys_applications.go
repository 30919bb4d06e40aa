package settings

import "strings"

// Cluster-wide settings for all applications.
var (
	ACLsEnabled = define("yarn.acl.enable", "true", aclSwitch,
		"With false or 0, every user may view, read the logs of, move and kill every application, "+
			"and under the capacity scheduler submit to every queue. It makes nobody an admin.")
	masterLabel = define("yarn.resourcemanager.node-labels.am.default-node-label-expression", "", text,
		"The label for an ApplicationMaster whose application names none. It comes before the queue's default label.")
	masterLabelOfEMR = define("yarn.node-labels.am.default-node-label-expression", "", text,
		"EMR's name for "+masterLabel.Name+", which overrides it.")
	NonExclusiveLabels = define("bobbin.node-labels.non-exclusive", "", list,
		"The labels whose nodes lend idle room to asks that have no label, as with YARN's exclusive=false. "+
			"Unless it is set, that is the label in "+masterLabelOfEMR.Name+", as on EMR. A comma alone means none.")
	NonExclusiveMasters = define("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation", "false", boolean,
		"Whether those nodes lend room to ApplicationMasters too.")
)

// DefaultMasterLabel returns whichever of its two keys counts.
func DefaultMasterLabel(v *Values) Key[string] {
	if masterLabel.Get(v) == "" {
		return masterLabelOfEMR
	}
	return masterLabel
}

// NonExclusiveLabelsOf follows EMR, which creates the label of its ApplicationMasters with exclusive=false.
func NonExclusiveLabelsOf(v *Values) []string {
	text, _ := v.Lookup(NonExclusiveLabels.Name)
	if label := masterLabelOfEMR.Get(v); strings.TrimSpace(text) == "" && label != "" {
		return []string{label}
	}
	return NonExclusiveLabels.Get(v)
}

// SubmitACLsEnabled follows YARN, whose fair scheduler checks who submits whatever yarn.acl.enable says.
func SubmitACLsEnabled(v *Values) bool {
	return ACLsEnabled.Get(v) || v.UsesFairScheduler()
}

// aclSwitch takes the 0 of many guides. To YARN that is no boolean, so it takes its default, which is false too.
func aclSwitch(value string) (bool, error) {
	if value == "0" {
		return false, nil
	}
	return trueUnlessFalse(value)
}
