apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- service.yaml
- certificate.yaml
- configurations.yaml
- quota-policy.yaml
- grace-policy.yaml
- owner-policy.yaml
- claim-policies.yaml
