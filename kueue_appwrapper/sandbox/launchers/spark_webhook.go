// Runs the webhooks of Kubeflow's Spark operator, which put GPUs, sidecars and placement into
// Spark's pods. Its stock command serves them on every interface, which a sandbox must not do.
package main

import (
	"flag"
	"log"

	spark "github.com/kubeflow/spark-operator/v2/api/v1beta2"
	hooks "github.com/kubeflow/spark-operator/v2/internal/webhook"
	"github.com/kubeflow/spark-operator/v2/pkg/scheme"
	core "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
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
	flag.Parse()
	ctrl.SetLogger(zap.New())

	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                 scheme.WebhookScheme,
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: *probes,
		WebhookServer: webhook.NewServer(
			webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certificates}),
	})
	check(err)
	check(ctrl.NewWebhookManagedBy(manager, &spark.SparkApplication{}).
		WithDefaulter(hooks.NewSparkApplicationDefaulter()).
		WithValidator(hooks.NewSparkApplicationValidator(manager.GetClient(), false)).
		Complete())
	check(ctrl.NewWebhookManagedBy(manager, &core.Pod{}).
		WithDefaulter(hooks.NewSparkPodDefaulter(manager.GetClient())).
		Complete())
	check(manager.AddReadyzCheck("webhooks", manager.GetWebhookServer().StartedChecker()))
	check(manager.Start(ctrl.SetupSignalHandler()))
}
