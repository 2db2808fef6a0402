// Runs KubeRay's controllers. No Ray process runs on a simulated node, so what KubeRay would ask
// Ray's dashboard is answered here, and nothing dials a pod or a Service.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"regexp"
	"strconv"
	"sync"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils/dashboardclient"
	"github.com/ray-project/kuberay/ray-operator/controllers/ray/utils/types"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var (
	sleeps = regexp.MustCompile(`\bsleep\s+([0-9.]+)([smh]?)\b`)
	fails  = regexp.MustCompile(`\bexit\s+0*[1-9]`)
	// When each Ray job was first asked about, which stands for its start.
	startTimes sync.Map
)

// dashboard has the methods that the controllers call. The embedded interface is nil.
type dashboard struct {
	dashboardclient.RayDashboardClientInterface
	reader    client.Reader
	namespace string
}

// GetJobInfo reads the entrypoint as a simulated node reads a container's command.
func (d dashboard) GetJobInfo(ctx context.Context, id string) (*types.RayJobInfo, error) {
	var jobs rayv1.RayJobList
	if err := d.reader.List(ctx, &jobs, client.InNamespace(d.namespace)); err != nil {
		return nil, err
	}
	for _, job := range jobs.Items {
		if job.Status.JobId == id {
			key := string(job.UID) + job.Status.RayClusterName
			started, _ := startTimes.LoadOrStore(key, time.Now())
			status := jobStatus(job.Spec.Entrypoint, time.Since(started.(time.Time)))
			return &types.RayJobInfo{JobStatus: status}, nil
		}
	}
	return nil, fmt.Errorf("no RayJob has the job ID %s", id)
}

func jobStatus(entrypoint string, elapsed time.Duration) rayv1.JobStatus {
	found := sleeps.FindAllStringSubmatch(entrypoint, -1)
	remaining := -elapsed.Seconds()
	for _, sleep := range found {
		amount, _ := strconv.ParseFloat(sleep[1], 64)
		remaining += amount * map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600}[sleep[2]]
	}
	switch {
	case remaining <= 0 && fails.MatchString(entrypoint):
		return rayv1.JobStatusFailed
	case remaining <= 0 && len(found) > 0:
		return rayv1.JobStatusSucceeded
	}
	return rayv1.JobStatusRunning
}

func (dashboard) StopJob(context.Context, string) error           { return nil }
func (dashboard) UpdateDeployments(context.Context, []byte) error { return nil }
func (dashboard) CheckProxyActorHealth(context.Context) error     { return nil }

func (dashboard) GetMultiApplicationStatus(
	context.Context,
) (map[string]*types.ServeApplicationStatus, error) {
	running := &types.ServeApplicationStatus{Status: rayv1.ApplicationStatusEnum.RUNNING}
	return map[string]*types.ServeApplicationStatus{"default": running}, nil
}

type clients struct{}

func (clients) GetDashboardClient(
	_ context.Context, manager ctrl.Manager,
) func(*rayv1.RayCluster, string) (dashboardclient.RayDashboardClientInterface, error) {
	return func(cluster *rayv1.RayCluster, _ string) (dashboardclient.RayDashboardClientInterface, error) {
		return dashboard{reader: manager.GetClient(), namespace: cluster.Namespace}, nil
	}
}

func (clients) GetHttpProxyClient(
	ctrl.Manager,
) func(string, string, string, int) utils.RayHttpProxyClientInterface {
	return func(string, string, string, int) utils.RayHttpProxyClientInterface { return dashboard{} }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	probes := flag.String("health-address", "0", "Where /readyz is served.")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	check(rayv1.AddToScheme(scheme.Scheme))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: *probes,
	})
	check(err)

	const workers = 2
	ctx := ctrl.SetupSignalHandler()
	clusters := ray.NewReconciler(ctx, manager, ray.RayClusterReconcilerOptions{})
	jobs := ray.NewRayJobReconciler(ctx, manager, ray.RayJobReconcilerOptions{}, clients{})
	services := ray.NewRayServiceReconciler(ctx, manager, clients{})
	check(clusters.SetupWithManager(manager, workers))
	check(jobs.SetupWithManager(manager, workers))
	check(services.SetupWithManager(manager, workers))
	check(manager.AddReadyzCheck("started", healthz.Ping))
	check(manager.Start(ctx))
}
