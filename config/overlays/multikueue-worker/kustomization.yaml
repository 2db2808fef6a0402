# The account with which a MultiKueue manager runs AppWrappers on this cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
components:
- ../../version
