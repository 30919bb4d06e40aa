package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/errors"
	"github.com/spf13/cobra"

	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/events"
)

func addArrayFlags(cmd *cobra.Command, j *job.Job) {
	flags := cmd.Flags()
	flags.BoolVar(&j.KeepGoing, "keep-going", false, "run the other tasks when one has failed, and list those that did")
	flags.Var(indexesFlag(&j.Indexes), "indexes", "run only the tasks with these indexes, such as 3,7,10-20")
	flags.Var(positive(&j.MaxParallel), "max-parallel", "run at most N tasks at once")
	flags.Var(afterFlag(&j.After), "after", "start once this application has succeeded; may be repeated")
	flags.Var(aclFlag(&j.View), "view", "let these see the job and its output: \"ann,bob\", \"@group\" or \"*\"")
	flags.Var(aclFlag(&j.Modify), "modify", "let these also kill and change it, written as for --view")
}

// indexesFlag refuses an empty list, as a script's unset variable gives: that must not come to mean every task.
func indexesFlag(all *string) funcFlag {
	return funcFlag{"list", func(text string) error {
		indexes, err := events.ParseIndexes(text)
		if err != nil {
			return err
		}
		if indexes.Len() == 0 {
			return errors.New("name at least one index")
		}
		*all = strings.TrimPrefix(*all+","+indexes.String(), ",")
		return nil
	}}
}

// afterFlag likewise refuses an empty ID, which must not let the job start at once.
func afterFlag(after *[]events.AppID) funcFlag {
	return funcFlag{"ID", func(text string) error {
		for id := range strings.SplitSeq(text, ",") {
			id = strings.TrimSpace(id)
			if !strings.HasPrefix(id, "application_") {
				return errors.New("give an application's ID, as `bobbin run --detach` prints it")
			}
			*after = append(*after, id)
		}
		return nil
	}}
}

// In an ACL a space begins the groups, so one beside a comma would turn users into groups.
var spacedComma = regexp.MustCompile(`\s*,\s*`)

// aclFlag adds to a YARN ACL. It takes one, "users groups", and also reads @NAME as a group.
func aclFlag(acl *string) funcFlag {
	var users, groups []string
	return funcFlag{"users", func(text string) error {
		text = strings.TrimRight(spacedComma.ReplaceAllString(text, ","), " \t\r\n")
		userList, groupList, _ := strings.Cut(text, " ")
		groupList = strings.TrimSpace(groupList)
		if strings.Trim(text, ",@") == "" || strings.Contains(groupList, " ") {
			return errors.New("write names with commas between them, and @ before that of a group")
		}
		isComma := func(r rune) bool { return r == ',' }
		for name := range strings.FieldsFuncSeq(userList, isComma) {
			if group, isGroup := strings.CutPrefix(name, "@"); isGroup {
				groups = append(groups, group)
			} else {
				users = append(users, name)
			}
		}
		for name := range strings.FieldsFuncSeq(groupList, isComma) {
			groups = append(groups, strings.TrimPrefix(name, "@"))
		}
		groups = slices.DeleteFunc(groups, func(name string) bool { return name == "" })
		*acl = strings.TrimRight(strings.Join(users, ",")+" "+strings.Join(groups, ","), " ")
		return nil
	}}
}

// describeACL writes a YARN ACL as aclFlag reads it.
func describeACL(acl string) string {
	users, groups, _ := strings.Cut(acl, " ")
	groups = spacedComma.ReplaceAllString(strings.TrimSpace(groups), ",@")
	if groups == "" || groups == "*" {
		return cmp.Or(groups, users)
	}
	return strings.TrimPrefix(users+",@"+groups, ",")
}
