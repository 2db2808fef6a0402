// Runs mpi-operator's own controller. Its stock command always listens on port 8080 of every
// interface, which a sandbox must not do; this one listens on nothing.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/kubeflow/mpi-operator/cmd/mpi-operator/app/options"
	mpiclient "github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned"
	mpischeme "github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned/scheme"
	mpiinformers "github.com/kubeflow/mpi-operator/pkg/client/informers/externalversions"
	"github.com/kubeflow/mpi-operator/pkg/controller"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	settings := options.NewServerOption()
	settings.AddFlags(flag.CommandLine)
	flag.Parse()

	config, err := clientcmd.BuildConfigFromFlags("", settings.Kubeconfig)
	check(err)
	config.QPS, config.Burst = float32(settings.QPS), settings.Burst
	check(mpischeme.AddToScheme(scheme.Scheme))

	kube, mpi := kubernetes.NewForConfigOrDie(config), mpiclient.NewForConfigOrDie(config)
	builtin := informers.NewSharedInformerFactory(kube, 0)
	custom := mpiinformers.NewSharedInformerFactory(mpi, 0)
	core, ctx := builtin.Core().V1(), context.Background()

	// The two nil clients serve --gang-scheduling, which the sandbox leaves off.
	jobs, err := controller.NewMPIJobController(ctx, kube, mpi, nil, nil,
		core.ConfigMaps(), core.Secrets(), core.Services(), builtin.Batch().V1().Jobs(),
		core.Pods(), builtin.Scheduling().V1().PriorityClasses(),
		custom.Kubeflow().V2beta1().MPIJobs(), settings)
	check(err)

	builtin.Start(ctx.Done())
	custom.Start(ctx.Done())
	check(jobs.Run(settings.Threadiness, ctx.Done()))
}
