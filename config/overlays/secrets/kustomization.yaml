# Lets AppWrappers hold Secrets. The operator can then read every Secret in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
components:
- ../../version
