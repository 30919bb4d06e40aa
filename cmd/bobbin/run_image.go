package main

import (
	"github.com/spf13/pflag"

	"github.com/bobbin-rm/bobbin/client/job"
	"github.com/bobbin-rm/bobbin/protocol"
)

func addImageFlags(flags *pflag.FlagSet, j *job.Job) {
	// An empty name, as from a variable that is not set, must not run the tasks on the host.
	flags.Func("image", "run each task in the OCI image `REF`, such as registry.example.org/team/app:1.0",
		func(text string) (err error) {
			j.Image, err = protocol.ParseImage(text)
			return err
		})
}
