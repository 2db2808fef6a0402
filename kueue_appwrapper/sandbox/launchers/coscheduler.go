// The Kubernetes scheduler with the coscheduling plugin of scheduler-plugins. That project's stock
// command links all its other plugins too, and their many dependencies.
package main

import (
	"log"

	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
	_ "sigs.k8s.io/scheduler-plugins/apis/config/scheme"
	"sigs.k8s.io/scheduler-plugins/pkg/coscheduling"
)

func main() {
	plugin := scheduler.WithPlugin(coscheduling.Name, coscheduling.New)
	if err := scheduler.NewSchedulerCommand(plugin).Execute(); err != nil {
		log.Fatal(err)
	}
}
