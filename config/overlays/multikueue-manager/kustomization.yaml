# Lets the operator of a MultiKueue manager read its workers' kubeconfigs, in Kueue's namespace.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
components:
- ../../version
