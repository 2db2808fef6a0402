// Runs the controllers and webhooks of Kubeflow's training operator. Its stock command serves the
// webhooks on every interface, which a sandbox must not do.
package main

import (
	"flag"
	"log"

	kubeflow "github.com/kubeflow/training-operator/pkg/apis/kubeflow.org/v1"
	"github.com/kubeflow/training-operator/pkg/config"
	controllers "github.com/kubeflow/training-operator/pkg/controller.v1"
	"github.com/kubeflow/training-operator/pkg/controller.v1/common"
	"github.com/kubeflow/training-operator/pkg/webhooks"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	plugins "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	scheduling "volcano.sh/apis/pkg/apis/scheduling/v1beta1"
	volcano "volcano.sh/apis/pkg/client/clientset/versioned"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	port := flag.Int("webhook-port", 0, "The loopback port of the webhooks.")
	certificates := flag.String("cert-dir", "", "The folder with tls.crt and tls.key.")
	probes := flag.String("health-address", "0", "Where /readyz is served.")
	ownGangs := flag.Bool("volcano-gangs", false, "Give each job a Volcano PodGroup of its own.")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	config.Config.PyTorchInitContainerImage = config.PyTorchInitContainerImageDefault
	config.Config.PyTorchInitContainerMaxTries = config.PyTorchInitContainerMaxTriesDefault
	check(kubeflow.AddToScheme(scheme.Scheme))
	// Its controllers watch each kind of PodGroup that the cluster serves.
	check(scheduling.AddToScheme(scheme.Scheme))
	check(plugins.AddToScheme(scheme.Scheme))

	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: *probes,
		WebhookServer: webhook.NewServer(
			webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certificates}),
	})
	check(err)
	gangs := common.GenNonGangSchedulerSetupFunc()
	if *ownGangs {
		gangs = common.GenVolcanoSetupFunc(volcano.NewForConfigOrDie(manager.GetConfig()))
	}
	for kind, setUp := range controllers.SupportedSchemeReconciler {
		// The sandbox's MPIJob is that of mpi-operator, whose CRD has the same name.
		if kind != kubeflow.MPIJobKind {
			check(setUp(manager, gangs, 1))
			check(webhooks.SupportedSchemeWebhook[kind](manager))
		}
	}
	check(manager.AddReadyzCheck("webhooks", manager.GetWebhookServer().StartedChecker()))
	check(manager.Start(ctrl.SetupSignalHandler()))
}
