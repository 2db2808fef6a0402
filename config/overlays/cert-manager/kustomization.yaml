# cert-manager issues the webhooks' certificate. List this component after the others.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- certificate.yaml
patches:
- path: mount.yaml
  target: {kind: Deployment, name: appwrapper-controller-manager}
- path: inject.yaml
  target: {kind: MutatingWebhookConfiguration, name: appwrapper-mutating-webhook-configuration}
- path: inject.yaml
  target: {kind: MutatingWebhookConfiguration, name: appwrapper-pod-gang-webhook-configuration}
- path: inject.yaml
  target: {kind: ValidatingWebhookConfiguration, name: appwrapper-validating-webhook-configuration}
components:
- ../../version
