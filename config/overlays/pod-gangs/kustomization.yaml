# PodGroups for labelled pods outside any AppWrapper.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
- webhook.yaml
patches:
- path: controllers.yaml
  target:
    kind: Deployment
    name: appwrapper-controller-manager
components:
- ../../version
