# Hands AppWrappers over to this operator. These keys replace those of the same name in Kueue's
# configuration: key controller_manager_config.yaml of ConfigMap kueue-manager-config.
integrations:
  # Kueue 0.17's default list, without workload.codeflare.dev/appwrapper.
  frameworks:
  - batch/job
  - pod
  - deployment
  - statefulset
  - jobset.x-k8s.io/jobset
  - leaderworkerset.x-k8s.io/leaderworkerset
  - kubeflow.org/jaxjob
  - kubeflow.org/mpijob
  - kubeflow.org/paddlejob
  - kubeflow.org/pytorchjob
  - kubeflow.org/tfjob
  - kubeflow.org/xgboostjob
  - trainer.kubeflow.org/trainjob
  - ray.io/raycluster
  - ray.io/rayjob
  - ray.io/rayservice
  externalFrameworks:
  - AppWrapper.v1beta2.workload.codeflare.dev
# Only a MultiKueue manager needs this.
multiKueue:
  externalFrameworks:
  - name: AppWrapper.v1beta2.workload.codeflare.dev
