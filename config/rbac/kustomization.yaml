apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- operator.yaml
- extra-kinds.yaml
- metrics.yaml
- people.yaml
- team.yaml
- kueue.yaml
