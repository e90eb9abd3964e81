//go:build server

package main

import (
	"os"
	"path/filepath"
	_ "time/tzdata" // A CronJob may name a time zone.

	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
)

// With this tag the judge links in the rest of the server, and is that server when it is called
// by its name.
func init() {
	if filepath.Base(os.Args[0]) == "kube-apiserver" {
		os.Exit(cli.Run(app.NewAPIServerCommand()))
	}
}
